//! Checks that notification mail can reach a tenant's owner.

use anyhow::{Context, Result};
use aws_sdk_ses::Client;
use aws_sdk_ses::types::{IdentityDkimAttributes, VerificationStatus};

use crate::doctor::CheckResult;
use crate::stack::aws::{AwsResultExt, AwsStack, Environment};

/// This version of the SES API reveals sandbox mode only through the daily quota.
const SANDBOX_QUOTA: f64 = 200.0;

pub async fn check_identity(stack: &AwsStack, environment: &Environment) -> Result<CheckResult> {
    let address = extract_address(environment.get_variable("MAIL_FROM")?);
    let identities = [vec![address.to_owned()], list_domains(address)].concat();
    let request = Client::new(&stack.aws).get_identity_verification_attributes();
    let response =
        request.set_identities(Some(identities.clone())).send().await.with_action_context("read SES's identities")?;
    let is_verified = |identity: &&String| {
        let found = response.verification_attributes.get(*identity);
        found.is_some_and(|found| found.verification_status == VerificationStatus::Success)
    };
    Ok(match identities.iter().find(is_verified) {
        Some(identity) => CheckResult::Passed(format!("{identity} is verified")),
        None => CheckResult::Failed {
            problem: format!("neither {address} nor its domain is verified in this region, so no mail is sent"),
            remedy: format!(
                "Verify the domain, as the DKIM check says. For a trial, run \
                 `aws ses verify-email-identity --email-address {address}` and follow the link that it mails."
            ),
        },
    })
}

/// Checks that SES signs for the sender's domain. Otherwise mail fails DMARC, and is likely to be rejected or marked as
/// spam.
pub async fn check_dkim(stack: &AwsStack, environment: &Environment) -> Result<CheckResult> {
    let domains = list_domains(extract_address(environment.get_variable("MAIL_FROM")?));
    let own_domain = domains.first().context("MailFrom has no domain")?;
    let request = Client::new(&stack.aws).get_identity_dkim_attributes().set_identities(Some(domains.clone()));
    let attributes = request.send().await.with_action_context("read SES's DKIM settings")?.dkim_attributes;
    let is_verified = |dkim: &IdentityDkimAttributes| dkim.dkim_verification_status == VerificationStatus::Success;
    let verified = domains.iter().find(|domain| attributes.get(*domain).is_some_and(is_verified));
    let Some(domain) = verified else {
        return Ok(CheckResult::Failed {
            problem: format!("SES has found no DKIM records for {own_domain}, so the mail fails DMARC"),
            remedy: format!(
                "Run `aws sesv2 create-email-identity --email-identity {own_domain}` unless SES knows the domain, and \
                 publish the three CNAME records that its console shows. SES may take 72 hours to find them."
            ),
        });
    };
    if !attributes[domain].dkim_enabled {
        return Ok(CheckResult::Failed {
            problem: format!("signing is disabled for {domain}, so the mail fails DMARC"),
            remedy: format!("Run `aws ses set-identity-dkim-enabled --identity {domain} --dkim-enabled`."),
        });
    }
    Ok(CheckResult::Passed(format!("mail is signed for {domain}")))
}

pub async fn check_sandbox(stack: &AwsStack) -> Result<CheckResult> {
    let quota = Client::new(&stack.aws).get_send_quota().send().await.with_action_context("read SES's quota")?;
    // An account with no limit at all reports -1.
    Ok(if (0.0..=SANDBOX_QUOTA).contains(&quota.max24_hour_send) {
        CheckResult::Failed {
            problem: format!(
                "a quota of {} mails a day means the sandbox, where only verified addresses get mail",
                quota.max24_hour_send
            ),
            remedy: "Request production access on the SES console's account dashboard, in this region.".into(),
        }
    } else {
        CheckResult::Passed("the daily quota is that of production access".into())
    })
}

/// Returns the address in `sender`, which may have the form `Name <address>`.
fn extract_address(sender: &str) -> &str {
    sender.rsplit_once('<').map_or(sender, |(_, rest)| rest.trim_end_matches('>'))
}

/// Returns the domain of `address` and its parent domains, most specific first. An identity for any of them covers the
/// address.
fn list_domains(address: &str) -> Vec<String> {
    let domain = address.rsplit_once('@').map(|(_, domain)| domain);
    let domains = std::iter::successors(domain, |domain| Some(domain.split_once('.')?.1));
    domains.filter(|domain| domain.contains('.')).map(String::from).collect()
}
