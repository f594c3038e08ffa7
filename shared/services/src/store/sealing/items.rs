//! The sealed values in an item of any type. A new type of sealed value must be added to `plan_reseal`.

use taskhook_rules::ids::WebhookId;
use taskhook_rules::sealing::{Owner, Sealed, SealingKey, WrongKey};
use taskhook_rules::webhook::Webhook;

use crate::ports::{Expect, Item, Key, Put, System};
use crate::records::Record;
use crate::store::{DeliveryRecord, KeyRepository, Stored};
use crate::{Result, keys};

/// What moving an item to the current key takes.
#[derive(Default)]
pub struct ResealPlan {
    /// Some value opens with no key of the ring.
    pub is_unreadable: bool,
    /// Some value opens only with an old key.
    pub has_old_seal: bool,
    /// The item's value as it was read, if it is a webhook.
    pub webhook: Option<Webhook>,
    /// The item without the optional values that are unreadable. `None` if a required value is unreadable.
    replacement: Option<Item>,
}

struct Resealer<'a> {
    key: &'a SealingKey,
    system: &'a (dyn System + 'static),
    plan: ResealPlan,
}

impl KeyRepository {
    /// An item that cannot be decoded has an empty plan, since no key would make it readable.
    pub fn plan_reseal(&self, item: &Item, key: &SealingKey) -> ResealPlan {
        let mut resealer = Resealer { key, system: &*self.table.system, plan: ResealPlan::default() };
        let Key { partition, sort } = &item.key;
        let Some((kind, owner)) = partition.split_once('#') else { return resealer.plan };
        let replacement = match (kind, sort.split_once('#').map(|(prefix, _)| prefix)) {
            ("P", Some("webhook")) => self.edit_item(item, |webhook| resealer.reseal_webhook(webhook)),
            ("D", _) => self.edit_item(item, |row| resealer.reseal_locations(row)),
            ("A", Some("options" | "answer")) => self.edit_item(item, |sealed: &mut Sealed<()>| {
                owner.parse::<WebhookId>().is_ok_and(|webhook| resealer.reseal(sealed, webhook))
            }),
            ("U", _) | ("I", Some("request")) => self.edit_item(item, |sealed: &mut Sealed<()>| {
                keys::parse_scope(&format!("U#{owner}")).is_some_and(|scope| resealer.reseal(sealed, scope))
            }),
            _ => None,
        };
        ResealPlan { replacement, ..resealer.plan }
    }

    /// Moves the item to the current key, unless it has an unreadable value. Returns the plan for its latest revision.
    pub async fn reseal_item(&self, item: Item, key: &SealingKey) -> Result<ResealPlan> {
        self.replace_item(item, key, |plan| plan.has_old_seal && !plan.is_unreadable).await
    }

    /// Removes the item's unreadable values, or the item if it is sealed whole. It never deletes a webhook.
    pub async fn discard_unreadable_values(&self, item: Item, key: &SealingKey) -> Result<()> {
        let item_key = item.key.clone();
        let plan = self.replace_item(item, key, |plan| plan.is_unreadable).await?;
        if plan.is_unreadable && plan.replacement.is_none() && plan.webhook.is_none() {
            self.table.raw.delete_items(vec![item_key]).await?;
        }
        Ok(())
    }

    async fn replace_item(
        &self,
        mut item: Item,
        key: &SealingKey,
        condition: impl Fn(&ResealPlan) -> bool,
    ) -> Result<ResealPlan> {
        loop {
            let plan = self.plan_reseal(&item, key);
            let Some(replacement) = plan.replacement.clone().filter(|_| condition(&plan)) else { return Ok(plan) };
            match self.table.raw.put_item(replacement, Expect::Revision(item.revision)).await? {
                Put::Done => return Ok(plan),
                Put::Conflict(Some(latest)) => item = latest,
                Put::Conflict(None) => return Ok(ResealPlan::default()),
            }
        }
    }

    /// The edited item keeps its index partition and its expiry. `None` if `edit` returns false.
    fn edit_item<T: Record>(&self, item: &Item, edit: impl FnOnce(&mut T) -> bool) -> Option<Item> {
        let mut stored = Stored::<T>::decode_item(item.clone()).ok()?;
        edit(&mut stored.value).then(|| Item {
            index: item.index.clone(),
            expires: item.expires,
            ..self.table.build_item(item.key.clone(), &stored, None)
        })
    }
}

/// Each method returns whether the value can be written back.
impl Resealer<'_> {
    fn reseal<T>(&mut self, sealed: &mut Sealed<T>, owner: impl Owner) -> bool {
        let result = self.key.reencrypt(sealed, owner, self.system.generate_random_bytes());
        self.record_result(result.map(|renewed| renewed.map(|renewed| *sealed = renewed).is_some()))
    }

    fn reseal_webhook(&mut self, webhook: &mut Webhook) -> bool {
        self.plan.webhook = Some(webhook.clone());
        let id = webhook.key.id;
        webhook.pending_mail.retain_mut(|mail| self.reseal(&mut mail.host, id));
        // The default is the placeholder for a destination that could not be decoded.
        if webhook.destination == Sealed::default() {
            return false;
        }
        let result = webhook.reencrypt_destination(self.key, self.system.generate_random_bytes());
        self.record_result(result) && webhook.is_readable()
    }

    fn reseal_locations(&mut self, row: &mut DeliveryRecord) -> bool {
        for attempt in &mut row.delivery.attempts {
            attempt.location.take_if(|location| !self.reseal(location, row.webhook));
        }
        self.plan.has_old_seal || self.plan.is_unreadable
    }

    fn record_result(&mut self, was_renewed: Result<bool, WrongKey>) -> bool {
        self.plan.has_old_seal |= was_renewed == Ok(true);
        self.plan.is_unreadable |= was_renewed.is_err();
        was_renewed.is_ok()
    }
}
