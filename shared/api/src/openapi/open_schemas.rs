//! Marks schemas as extensible, so that generated clients accept unknown values.

use serde_json::{Value, json};

/// The enumerations that the tracker or a later release may add to.
const EXTENSIBLE_ENUMS: [&str; 7] =
    ["AuditAction", "EventName", "Fault", "FieldCode", "Format", "HeldReason", "ProblemCode"];

/// Rewrites each of `EXTENSIBLE_ENUMS` as an `anyOf` of its known values and any other string.
pub fn make_enums_extensible(schemas: &mut Value) {
    for name in EXTENSIBLE_ENUMS {
        let schema = schemas[name].as_object_mut().expect("the document has this schema");
        let known = schema.remove("enum").expect("the schema is an enum");
        let other = json!({ "type": "string", "description": "More values may be added." });
        schema.insert("anyOf".into(), json!([{ "type": "string", "enum": known }, other]));
    }
}

/// Sets `additionalProperties` on object schemas with no `properties`, which generators would otherwise treat as empty
/// objects.
pub fn allow_additional_properties(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(allow_additional_properties),
        Value::Object(members) => {
            members.values_mut().for_each(allow_additional_properties);
            if members.get("type").is_some_and(|kind| kind == "object") && !members.contains_key("properties") {
                members.entry("additionalProperties").or_insert(true.into());
            }
        }
        _ => {}
    }
}
