//! One entry of a webhook's `events`: a name, a prefix such as `task.*`, or `*`.

use super::{EventName, catalog};

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub struct Subscription(String);

impl Subscription {
    /// Returns `None` if `text` matches no built-in type and none of `custom_types`, which is most likely a typo.
    pub fn parse(text: &str, custom_types: &[EventName]) -> Option<Self> {
        let subscription = Self(text.to_owned());
        let mut names = catalog::list_built_in().iter().map(|event| &event.name).chain(custom_types);
        names.any(|name| subscription.matches_event(name)).then_some(subscription)
    }

    pub fn wildcard() -> Self {
        Self("*".to_owned())
    }

    pub fn matches_event(&self, name: &EventName) -> bool {
        match self.0.strip_suffix('*') {
            Some(prefix) if prefix.is_empty() || prefix.ends_with('.') => name.as_str().starts_with(prefix),
            _ => self.0 == name.as_str(),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subscription_matches_exact_name_prefix_or_wildcard() {
        let names = ["task.created", "task.deleted", "tasks.made", "wiki.saved"].map(|n| EventName::parse(n).unwrap());
        let count = |text| {
            let subscription = Subscription::parse(text, &names[3..])?;
            Some(names.iter().filter(|name| subscription.matches_event(name)).count())
        };
        assert_eq!(["task.created", "task.*", "wiki.*", "*"].map(count), [Some(1), Some(2), Some(1), Some(4)]);
        assert_eq!(["task", "task*", "tasks.*", "*.created", "ping", "tenant.*", ""].map(count), [None; 7]);
    }
}
