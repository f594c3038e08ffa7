//! Each chat service's documented validation rules. Shares no code or limits with `taskhook-chat`.

use std::time::Duration;

use serde_json::Value;
use taskhook_rules::time::SECOND;
use taskhook_tests::receiver::Request;

pub const JSON: &str = "application/json";

pub struct Service {
    pub format: &'static str,
    pub content_type: &'static str,
    /// The maximum request count, and the window that it applies to.
    pub rate_limit: (usize, Duration),
    pub check: fn(&Request) -> CheckResult,
}

/// `Err` holds the reason for rejecting a request.
pub type CheckResult = Result<(), &'static str>;

pub const SERVICES: [Service; 6] = [
    Service { format: "slack", content_type: JSON, rate_limit: (1, SECOND), check: check_slack_request },
    Service {
        format: "discord",
        content_type: JSON,
        rate_limit: (5, Duration::from_secs(2)),
        check: check_discord_request,
    },
    Service { format: "teams", content_type: JSON, rate_limit: (4, SECOND), check: check_teams_request },
    Service { format: "google_chat", content_type: JSON, rate_limit: (1, SECOND), check: check_google_chat_request },
    Service {
        format: "chatwork",
        content_type: "application/x-www-form-urlencoded",
        rate_limit: (10, Duration::from_secs(10)),
        check: check_chatwork_request,
    },
    Service { format: "mattermost", content_type: JSON, rate_limit: (10, SECOND), check: check_mattermost_request },
];

fn check_slack_request(request: &Request) -> CheckResult {
    let message = parse_json_body(request)?;
    check_text(&message["text"], 40_000)?;
    for block in check_array(&message["blocks"], 50)? {
        match block["type"].as_str() {
            Some("header") => {
                check_condition(block["text"]["type"] == "plain_text", "a header takes only plain text")?;
                check_text(&block["text"]["text"], 150)?;
            }
            Some("section") => check_text(&block["text"]["text"], 3000)?,
            Some("context") => {
                check_array(&block["elements"], 10)?.iter().try_for_each(|part| check_text(&part["text"], 3000))?
            }
            _ => return Err("an unknown block"),
        }
    }
    Ok(())
}

fn check_discord_request(request: &Request) -> CheckResult {
    let message = parse_json_body(request)?;
    check_condition(message.get("thread_name").is_none(), "only a forum channel takes a thread's name")?;
    let mut total_length = 0;
    for embed in check_array(&message["embeds"], 10)? {
        check_text(&embed["title"], 256)?;
        check_text(&embed["description"], 4096)?;
        total_length += count_chars(&embed["title"]) + count_chars(&embed["description"]);
    }
    check_condition(total_length <= 6000, "too long")
}

fn check_teams_request(request: &Request) -> CheckResult {
    let message = parse_json_body(request)?;
    check_condition(request.body.len() <= 28_000, "too long")?;
    check_condition(message["type"] == "message", "a field is missing")?;
    for attachment in check_array(&message["attachments"], 10)? {
        let card = &attachment["content"];
        check_condition(attachment["contentType"] == "application/vnd.microsoft.card.adaptive", "not a card")?;
        check_condition(card["type"] == "AdaptiveCard" && card["version"].is_string(), "not a card")?;
        for block in check_array(&card["body"], usize::MAX)? {
            check_array(&block["inlines"], usize::MAX)?
                .iter()
                .try_for_each(|run| check_text(&run["text"], usize::MAX))?;
        }
    }
    Ok(())
}

fn check_google_chat_request(request: &Request) -> CheckResult {
    let message = parse_json_body(request)?;
    check_condition(request.body.len() <= 32_000, "too long")?;
    check_known_fields(&message, &["text", "fallbackText", "cardsV2", "thread"])?;
    for entry in check_array(&message["cardsV2"], usize::MAX)? {
        check_known_fields(entry, &["cardId", "card"])?;
        for section in check_array(&entry["card"]["sections"], usize::MAX)? {
            let widgets = check_array(&section["widgets"], 100)?;
            widgets.iter().try_for_each(|widget| check_known_fields(widget, &["textParagraph", "buttonList"]))?;
        }
    }
    Ok(())
}

fn check_chatwork_request(request: &Request) -> CheckResult {
    check_condition(request.headers.contains_key("x-chatworktoken"), "no token")?;
    let form: Value = url::form_urlencoded::parse(&request.body).collect();
    check_text(&form["body"], 65_535)
}

fn check_mattermost_request(request: &Request) -> CheckResult {
    check_text(&parse_json_body(request)?["text"], 16_383)
}

pub fn parse_json_body(request: &Request) -> Result<Value, &'static str> {
    serde_json::from_slice(&request.body).map_err(|_| "not JSON")
}

pub fn check_text(value: &Value, max_length: usize) -> CheckResult {
    check_condition(count_chars(value) > 0, "a field is missing")?;
    check_condition(count_chars(value) <= max_length, "too long")
}

fn count_chars(value: &Value) -> usize {
    value.as_str().unwrap_or_default().chars().count()
}

fn check_array(value: &Value, max_items: usize) -> Result<&[Value], &'static str> {
    let items = value.as_array().filter(|items| !items.is_empty()).ok_or("a field is missing")?;
    check_condition(items.len() <= max_items, "too many items")?;
    Ok(items)
}

/// Checks that `value` has only `known` fields, because Google's APIs reject unknown fields.
fn check_known_fields(value: &Value, known: &[&str]) -> CheckResult {
    let fields = value.as_object().ok_or("not an object")?;
    check_condition(fields.keys().all(|field| known.contains(&field.as_str())), "an unknown field")
}

pub fn check_condition(condition: bool, reason: &'static str) -> CheckResult {
    if condition { Ok(()) } else { Err(reason) }
}
