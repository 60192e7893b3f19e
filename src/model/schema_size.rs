//! Refuses a JSON Schema that a few `$ref`s would make too large to check an answer against.

use super::Problem;
use jsonschema::{Draft, ReferencingError, Registry, uri};
use serde_json::Value as Json;
use std::collections::HashMap;

const MAX_PARTS: u64 = 100_000;
const MAX_DEPTH: usize = 200;

const BASE: &str = "json-schema:///";
const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
/// The keywords whose subschemas apply to the same value as their schema does.
const SAME_VALUE: [&str; 9] = [
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
    "dependentSchemas",
    "dependencies",
];
/// The keywords whose subschemas apply to what a list or an object holds.
const INNER_VALUES: [&str; 10] = [
    "properties",
    "patternProperties",
    "additionalProperties",
    "unevaluatedProperties",
    "propertyNames",
    "items",
    "prefixItems",
    "additionalItems",
    "unevaluatedItems",
    "contains",
];
/// The keywords that hold their subschemas by name.
const BY_NAME: [&str; 4] = [
    "properties",
    "patternProperties",
    "dependentSchemas",
    "dependencies",
];

/// A subschema is known by its address.
type Part = *const Json;

struct Link {
    to: Part,
    is_same_value: bool,
}

/// Each subschema that is in use, with those that it holds or refers to.
type Links = HashMap<Part, Vec<Link>>;

pub fn check(schema: &Json) -> Result<(), Problem> {
    // The validator has better words for a schema whose references cannot be read.
    let Ok(links) = links(schema) else {
        return Ok(());
    };
    Counter::new(&links, true).count(schema, 0)?;
    let mut counter = Counter::new(&links, false);
    links
        .keys()
        .try_for_each(|&part| counter.count(part, 0).map(drop))
}

fn links(schema: &Json) -> Result<Links, ReferencingError> {
    let draft = Draft::default().detect(schema);
    let root = draft.create_resource_ref(schema);
    let registry = Registry::new().draft(draft).add(BASE, root)?.prepare()?;
    let resolver = registry.resolver(uri::from_str(BASE)?);
    let mut left = vec![(schema, resolver.in_subresource(root)?, draft)];
    let mut links = Links::new();
    while let Some((part, resolver, draft)) = left.pop() {
        if links.contains_key(&(part as Part)) {
            continue;
        }
        let mut own = Vec::new();
        for (keyword, value) in part.as_object().into_iter().flatten() {
            let keyword = keyword.as_str();
            let is_reference = REFERENCES.contains(&keyword);
            let is_same_value = is_reference || SAME_VALUE.contains(&keyword);
            let mut next = Vec::new();
            if is_reference {
                let found = value.as_str().and_then(|name| resolver.lookup(name).ok());
                next.extend(found.map(|found| found.into_inner()));
            } else if is_same_value || INNER_VALUES.contains(&keyword) {
                for inner in subschemas(keyword, value) {
                    let resolver = resolver.in_subresource(draft.create_resource_ref(inner))?;
                    next.push((inner, resolver, draft));
                }
            }
            own.extend(next.iter().map(|&(to, ..)| Link { to, is_same_value }));
            left.extend(next);
        }
        links.insert(part, own);
    }
    Ok(links)
}

fn subschemas<'a>(keyword: &str, value: &'a Json) -> Vec<&'a Json> {
    match value {
        Json::Array(items) => items.iter().collect(),
        Json::Object(named) if BY_NAME.contains(&keyword) => named.values().collect(),
        _ => vec![value],
    }
}

/// Counts the subschemas that there would be with every reference written out.
struct Counter<'a> {
    links: &'a Links,
    /// Whether it follows links to inner values. Only through those may a schema refer to itself,
    /// as that of a tree does, and such a reference counts as one.
    goes_inside: bool,
    /// The count is `None` while it is under way.
    counts: HashMap<Part, Option<u64>>,
}

impl<'a> Counter<'a> {
    fn new(links: &'a Links, goes_inside: bool) -> Self {
        Self {
            links,
            goes_inside,
            counts: HashMap::new(),
        }
    }

    fn count(&mut self, part: Part, depth: usize) -> Result<u64, Problem> {
        let refuse = |fault: String| {
            Err(Problem::new(fault).help("simplify the schema, so that it has fewer `$ref`s"))
        };
        match self.counts.get(&part) {
            Some(&Some(count)) => return Ok(count),
            Some(None) if self.goes_inside => return Ok(1),
            Some(None) => {
                let fault = "a `$ref` of the schema leads back to itself for the same value";
                let help = "refer back only from inside `properties` or `items`";
                return Err(Problem::new(fault).help(help));
            }
            None if depth > MAX_DEPTH => {
                return refuse(format!(
                    "with its `$ref`s written out, the schema nests deeper than the limit of \
                     {MAX_DEPTH}"
                ));
            }
            None => {}
        }
        self.counts.insert(part, None);
        let mut count = 1;
        for link in self.links.get(&part).into_iter().flatten() {
            if link.is_same_value || self.goes_inside {
                count += self.count(link.to, depth + 1)?;
            }
        }
        if count > MAX_PARTS {
            return refuse(format!(
                "with its `$ref`s written out, the schema is over the limit of {MAX_PARTS} \
                 subschemas"
            ));
        }
        self.counts.insert(part, Some(count));
        Ok(count)
    }
}
