//! The writable fields of a webhook, for both the parser and the OpenAPI document.

use utoipa::openapi::{RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

use super::form::define_request_body;
use crate::request::Format;
use crate::webhook::Mode;
use crate::webhook::masked_options::{MaskedOAuth, MaskedTls};

define_request_body! {
    #[schema(as = WebhookChanges)]
    pub struct WebhookPatch {
        /// `push` unless given, and fixed at creation. With `pull`, the URL, the secret, headers, limits, other formats,
        /// `oauth` and `tls` cannot be chosen.
        #[schema(nullable = false)]
        mode: Option<Mode>,
        /// `http` or `https`, and required to create a `push` webhook. A `user:password@` becomes Basic authentication.
        #[schema(nullable = false, max_length = 2048)]
        url: Option<String>,
        /// 1 to 512 bytes. Generated if left out at creation. A new one ends a rotation's overlap.
        #[schema(nullable = false, min_length = 1)]
        secret: Option<String>,
        /// Names, prefixes such as `task.*`, or `*`.
        #[schema(nullable = false, min_items = 1)]
        events: Option<Vec<String>>,
        #[schema(nullable = false)]
        is_active: Option<bool>,
        #[schema(nullable = false, max_length = 200)]
        description: Option<String>,
        /// Your own identifier for the webhook, which must be unique in its project or tenant. Null for none.
        #[schema(min_length = 1, max_length = 128)]
        external_id: Option<String>,
        /// Up to 10 dotted paths, each with a list of values of which one must match. Paths through the same array must
        /// match in the same element.
        filter: Option<BTreeMap<String, Vec<Value>>>,
        /// Written like `filter`; the two together are at most 64 KiB. An event that it matches is not delivered.
        exclude: Option<BTreeMap<String, Vec<Value>>>,
        /// Null, or the token's own `email`. It gets a copy of this webhook's mail.
        contact_email: Option<String>,
        /// Makes 302 and 303 successes. They are still not followed.
        #[schema(nullable = false)]
        accept_redirect: Option<bool>,
        /// Up to 10 extra request headers. Replaces the whole set.
        #[schema(nullable = false)]
        headers: Option<BTreeMap<String, String>>,
        #[schema(nullable = false)]
        format: Option<Format>,
        /// The body of the `template` format, as a JSON object or array of up to 16 KiB, or of `form`, as an object of
        /// strings. Its strings may hold placeholders such as `{{task.title}}`. Null for the other formats.
        template: Option<Value>,
        /// Up to 10 values of 2 KiB, for `{{$secrets.NAME}}`. Replaces the whole set. A changed `template` needs them again.
        #[schema(nullable = false)]
        template_secrets: Option<BTreeMap<String, String>>,
        /// Replaces the whole object. A new scheme, host or port in `url` or `token_url` needs the hidden values again.
        oauth: Option<MaskedOAuth>,
        /// Replaces the whole object. It also applies to `token_url`.
        tls: Option<MaskedTls>,
        /// Null for none. Until it is set, it is 5 for `teams`, 30 for the other chat formats, and otherwise none.
        #[schema(minimum = 1, maximum = 60000)]
        rate_limit_per_minute: Option<u32>,
        /// Null for no per-webhook limit. With 1, no two requests overlap, except tests.
        #[schema(minimum = 1, maximum = 100)]
        max_in_flight: Option<u32>,
        /// Keep the order of each project's events. It is fixed at creation, and needs `has_ordered_events` in `GET /service`.
        #[schema(nullable = false)]
        ordered: Option<bool>,
    }
}

pub struct NewWebhook;

/// Repeats the fields of `WebhookPatch`, because client generators cannot handle an `allOf` that only adds
/// `required`.
impl PartialSchema for NewWebhook {
    fn schema() -> RefOr<Schema> {
        let RefOr::T(Schema::Object(mut fields)) = WebhookPatch::schema() else {
            unreachable!("`WebhookPatch` is a struct")
        };
        fields.required = vec!["events".to_owned()];
        Schema::Object(fields).into()
    }
}

impl ToSchema for NewWebhook {}
