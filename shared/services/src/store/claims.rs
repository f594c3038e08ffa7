//! The claims on events' idempotency keys.

use taskhook_rules::ids::{EventId, Scope};
use taskhook_rules::log::Claim;
use tokio::time::Instant;

use super::{BatchInsertion, EventLogRepository, Stored};
use crate::{Result, keys};

impl EventLogRepository {
    /// Inserts new claims in as few calls as possible. Use `acquire_claim` for the unwritten ones.
    pub async fn insert_claims<H>(
        &self,
        claims: Vec<(Scope, EventId, Claim, H)>,
        deadline: Instant,
    ) -> BatchInsertion<H> {
        let item = |(scope, event, claim, handle): (Scope, EventId, Claim, H)| {
            let expires = Some(claim.expires_at());
            (self.table.build_item(keys::build_claim_key(scope, event), &Stored::new(claim), expires), handle)
        };
        self.table.insert_items(claims.into_iter().map(item).collect(), Some(deadline)).await
    }

    pub async fn is_event_claimed(&self, scope: Scope, event: EventId) -> Result<bool> {
        let claim = self.table.get_value::<Claim>(keys::build_claim_key(scope, event)).await?;
        Ok(claim.is_some_and(|claim| self.table.now() < claim.expires_at()))
    }

    /// Stores `claim` unless an unexpired claim exists, and returns the claim that is in effect.
    pub async fn acquire_claim(&self, scope: Scope, event: EventId, claim: &Claim) -> Result<Claim> {
        let claim_if_expired = |current: Option<&Claim>| {
            current.is_none_or(|current| current.expires_at() <= claim.claimed_at).then(|| claim.clone())
        };
        let effective_claim = self.table.update_value(
            keys::build_claim_key(scope, event),
            None,
            |claim| Some(claim.expires_at()),
            claim_if_expired,
        );
        Ok(effective_claim.await?.expect("a claim was found or stored").value)
    }
}
