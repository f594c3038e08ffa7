//! Every fixed phrase, in both languages.

use taskhook_rules::event::catalog;
use taskhook_rules::locale::{Locale, Zone};
use taskhook_rules::time::Time;

use crate::Event;
use crate::text::is_visible;

#[derive(Clone, Copy)]
pub struct Localizer<'a> {
    pub locale: Locale,
    pub time_zone: &'a Zone,
}

impl Localizer<'_> {
    pub fn get_heading<'a>(self, event: &Event<'a>) -> &'a str {
        if event.name.is_ping() {
            return self.select_translation("Test message", "テストメッセージ");
        }
        match catalog::find_built_in(event.name) {
            Some(built_in) => built_in.label.get_text(self.locale),
            None => event.description.filter(|text| text.contains(is_visible)).unwrap_or(event.name.as_str()),
        }
    }

    pub fn format_time(self, time: Time) -> String {
        self.time_zone.format_time(time)
    }

    /// Returns the localized label of the payload field `field`, or `field` itself if it is unknown.
    pub fn get_field_label(self, field: &str) -> &str {
        match field {
            "title" => self.select_translation("Title", "タイトル"),
            "description" => self.select_translation("Description", "説明"),
            "status" => self.select_translation("Status", "ステータス"),
            "priority" => self.select_translation("Priority", "優先度"),
            "assignees" => self.select_translation("Assignees", "担当者"),
            "hard_deadline" => self.select_translation("Deadline", "期限"),
            "task" => self.select_translation("Task", "タスク"),
            "user" => self.select_translation("User", "ユーザー"),
            "repository" => self.select_translation("Repository", "リポジトリ"),
            "starts_at" => self.select_translation("Start", "開始"),
            "ends_at" => self.select_translation("End", "終了"),
            "completed_task_count" => self.select_translation("Tasks done", "完了したタスク"),
            "remaining_task_count" => self.select_translation("Tasks left", "未完了のタスク"),
            other => other,
        }
    }

    pub fn get_priority_label(self, priority: &str) -> &str {
        match priority {
            "low" => self.select_translation("Low", "低"),
            "medium" => self.select_translation("Medium", "中"),
            "high" => self.select_translation("High", "高"),
            "urgent" => self.select_translation("Urgent", "緊急"),
            other => other,
        }
    }

    pub fn get_actor_label(self) -> &'static str {
        self.select_translation("By", "実行者")
    }

    pub fn get_empty_value_label(self) -> &'static str {
        self.select_translation("(none)", "（なし）")
    }

    pub fn format_boolean(self, value: bool) -> &'static str {
        if value { self.select_translation("Yes", "はい") } else { self.select_translation("No", "いいえ") }
    }

    pub fn get_list_separator(self) -> &'static str {
        self.select_translation(", ", "、")
    }

    pub fn get_ping_text(self) -> &'static str {
        self.select_translation(
            "This webhook works. While it is switched on, the project's events will appear here.",
            "Webhook は正しく設定されています。有効にしている間、プロジェクトのイベントがここに届きます。",
        )
    }

    pub fn get_project_link_label(self) -> &'static str {
        self.select_translation("Open the project", "プロジェクトを開く")
    }

    pub fn format_user_count(self, count: usize) -> String {
        match (self.locale, count) {
            (Locale::En, 1) => "1 person".into(),
            (Locale::En, _) => format!("{count} people"),
            (Locale::Ja, _) => format!("{count} 人"),
        }
    }

    pub fn format_omitted_change_count(self, count: usize) -> String {
        match (self.locale, count) {
            (Locale::En, 1) => "and 1 more change".into(),
            (Locale::En, _) => format!("and {count} more changes"),
            (Locale::Ja, _) => format!("ほか {count} 件の変更"),
        }
    }

    fn select_translation(self, english: &'static str, japanese: &'static str) -> &'static str {
        match self.locale {
            Locale::En => english,
            Locale::Ja => japanese,
        }
    }
}
