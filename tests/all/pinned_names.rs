//! Stored and public names that are derived from Rust identifiers: serde names, log keys and command-line options.
//! Renaming such an identifier fails this test until an explicit attribute preserves the name. OpenAPI's names are
//! checked in `releases`.

use std::fs;
use std::path::Path;

use clap::CommandFactory;
use heck::{ToKebabCase, ToSnakeCase};
use proc_macro2::TokenTree;
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, ExprLit, Fields, Ident, Lit, Meta, Token};

const PRODUCT_DIRECTORIES: [&str; 4] = ["cli", "functions", "server", "shared"];

#[derive(Default)]
struct NameCollector {
    /// One line for each serde type. It omits the type's own name, which is not stored.
    serde_names: Vec<String>,
    log_keys: Vec<String>,
}

impl NameCollector {
    fn visit_directory(&mut self, directory: &Path) {
        for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                self.visit_directory(&path);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                self.visit_file(&syn::parse_file(&fs::read_to_string(&path).unwrap()).unwrap());
            }
        }
    }

    fn add_serde_type(&mut self, attributes: &[Attribute], mut names: Vec<String>) {
        let is_serde_trait = |meta: &Meta| meta.path().segments.last().unwrap().ident.to_string().ends_with("erialize");
        if list_arguments(attributes, "derive").iter().any(is_serde_trait) && !names.is_empty() {
            names.sort();
            self.serde_names.push(names.join(" "));
        }
    }
}

impl Visit<'_> for NameCollector {
    fn visit_item_struct(&mut self, item: &syn::ItemStruct) {
        self.add_serde_type(&item.attrs, list_field_names(&item.fields, &item.attrs));
    }

    fn visit_item_enum(&mut self, item: &syn::ItemEnum) {
        let mut names = Vec::new();
        for variant in &item.variants {
            names.extend(get_serde_name(&variant.ident, &variant.attrs, &item.attrs));
            names.extend(list_field_names(&variant.fields, &variant.attrs));
        }
        self.add_serde_type(&item.attrs, names);
    }

    fn visit_macro(&mut self, invocation: &syn::Macro) {
        if invocation.path.segments[0].ident == "tracing" {
            let tokens = Vec::from_iter(invocation.tokens.clone());
            for argument in tokens.split(|token| token.to_string() == ",") {
                match argument.iter().find(|token| !matches!(token, TokenTree::Punct(_))) {
                    Some(TokenTree::Ident(key)) => self.log_keys.push(key.to_string()),
                    _ => continue,
                }
            }
        }
        visit::visit_macro(self, invocation);
    }
}

fn list_arguments(attributes: &[Attribute], attribute_name: &str) -> Vec<Meta> {
    let matching = attributes.iter().filter(|attribute| attribute.path().is_ident(attribute_name));
    matching.flat_map(|list| list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).unwrap()).collect()
}

/// Returns the value of `#[serde(option = "value")]`, or an empty string for `#[serde(option)]`.
fn get_serde_option(attributes: &[Attribute], option: &str) -> Option<String> {
    match list_arguments(attributes, "serde").into_iter().find(|meta| meta.path().is_ident(option))? {
        Meta::NameValue(syn::MetaNameValue { value: Expr::Lit(ExprLit { lit: Lit::Str(text), .. }), .. }) => {
            Some(text.value())
        }
        _ => Some(String::new()),
    }
}

/// Returns `None` for a field or variant whose name is not serialised.
fn get_serde_name(identifier: &Ident, attributes: &[Attribute], container: &[Attribute]) -> Option<String> {
    let has_option =
        |attributes, options: &[&str]| options.iter().any(|name| get_serde_option(attributes, name).is_some());
    if has_option(attributes, &["skip", "flatten", "untagged"])
        || has_option(container, &["untagged", "transparent", "from", "try_from", "into"])
    {
        return None;
    }
    let identifier = identifier.to_string();
    get_serde_option(attributes, "rename").or(Some(match get_serde_option(container, "rename_all").as_deref() {
        None => identifier,
        Some("snake_case") => identifier.to_snake_case(),
        Some("kebab-case") => identifier.to_kebab_case(),
        Some("lowercase") => identifier.to_lowercase(),
        Some(rule) => format!("{identifier}:{rule}"),
    }))
}

fn list_field_names(fields: &Fields, container: &[Attribute]) -> Vec<String> {
    fields.iter().filter_map(|field| get_serde_name(field.ident.as_ref()?, &field.attrs, container)).collect()
}

fn list_options(command: &clap::Command, prefix: &str) -> Vec<String> {
    let path = format!("{prefix}{}", command.get_name());
    let options = command.get_arguments().filter_map(|argument| {
        let values = argument.get_possible_values();
        let words = argument
            .get_env()
            .and_then(|name| name.to_str())
            .into_iter()
            .chain(values.iter().map(|value| value.get_name()));
        Some(format!("{path} --{} {}", argument.get_long()?, Vec::from_iter(words).join(" ")).trim_end().to_owned())
    });
    let nested = command.get_subcommands().flat_map(|subcommand| list_options(subcommand, &format!("{path} ")));
    [path.clone()].into_iter().chain(options).chain(nested).collect()
}

fn collect_names() -> NameCollector {
    let mut collector = NameCollector::default();
    for directory in PRODUCT_DIRECTORIES {
        collector.visit_directory(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(directory));
    }
    collector
}

fn join_sorted(mut lines: Vec<String>) -> String {
    lines.sort();
    lines.join("\n")
}

#[test]
fn serde_names_are_unchanged() {
    insta::assert_snapshot!("serde_names", join_sorted(collect_names().serde_names));
}

#[test]
fn log_keys_are_unchanged() {
    let keys = std::collections::BTreeSet::from_iter(collect_names().log_keys);
    insta::assert_snapshot!("log_keys", join_sorted(keys.into_iter().collect()));
}

#[test]
fn command_line_options_are_unchanged() {
    insta::assert_snapshot!("options", join_sorted(list_options(&taskhook_cli::Cli::command(), "")));
}
