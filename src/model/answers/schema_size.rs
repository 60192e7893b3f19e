//! Refuses a JSON Schema that a few `$ref`s would make too large to check an answer against.

use crate::model::Problem;
use jsonschema::{Draft, ReferencingError, Registry, uri};
use serde_json::Value as Json;
use std::collections::HashMap;

const MAX_PARTS: u64 = 100_000;
const MAX_DEPTH: usize = 200;
/// How often subschemas may be applied to values in the search for an answer's errors.
const MAX_STEPS: usize = 1_000_000;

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

/// A subschema, identified by its address in memory.
type Part = *const Json;

/// The value that a subschema applies to, as seen from the schema that leads to it.
#[derive(PartialEq)]
enum Target {
    Same,
    Property(String),
    AnyInner,
}

/// Each subschema that is in use, with those that it holds or refers to.
type Links = HashMap<Part, Vec<(Target, Part)>>;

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

/// Whether the validator can list the answer's errors in good time. To do so it follows every path
/// through the schema. Where a schema refers to itself twice, the paths double with each level of
/// the answer.
pub fn can_list_misfits(schema: &Json, answer: &Json) -> bool {
    let Ok(links) = links(schema) else {
        return true;
    };
    let mut left = vec![(schema as Part, answer)];
    let mut steps = 0;
    while let Some((part, value)) = left.pop() {
        steps += 1;
        for (target, next) in links.get(&part).into_iter().flatten() {
            let apply = |value| (*next, value);
            match (target, value) {
                (Target::Same, _) => left.push(apply(value)),
                (Target::Property(name), _) => left.extend(value.get(name).map(apply)),
                (Target::AnyInner, Json::Array(items)) => left.extend(items.iter().map(apply)),
                (Target::AnyInner, Json::Object(named)) => left.extend(named.values().map(apply)),
                (Target::AnyInner, _) => {}
            }
            if steps + left.len() > MAX_STEPS {
                return false;
            }
        }
    }
    true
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
            if REFERENCES.contains(&keyword) {
                let found = value.as_str().and_then(|name| resolver.lookup(name).ok());
                if let Some(found) = found {
                    own.push((Target::Same, found.contents() as Part));
                    left.push(found.into_inner());
                }
            } else if SAME_VALUE.contains(&keyword) || INNER_VALUES.contains(&keyword) {
                for (name, inner) in subschemas(keyword, value) {
                    let target = match name {
                        _ if SAME_VALUE.contains(&keyword) => Target::Same,
                        Some(name) if keyword == "properties" => Target::Property(name.clone()),
                        _ => Target::AnyInner,
                    };
                    own.push((target, inner as Part));
                    let resolver = resolver.in_subresource(draft.create_resource_ref(inner))?;
                    left.push((inner, resolver, draft));
                }
            }
        }
        links.insert(part, own);
    }
    Ok(links)
}

/// The subschemas under a keyword, each with its name if it has one.
fn subschemas<'a>(keyword: &str, value: &'a Json) -> Vec<(Option<&'a String>, &'a Json)> {
    match value {
        Json::Array(items) => items.iter().map(|item| (None, item)).collect(),
        Json::Object(named) if BY_NAME.contains(&keyword) => named
            .iter()
            .map(|(name, part)| (Some(name), part))
            .collect(),
        _ => vec![(None, value)],
    }
}

/// Counts the subschemas that there would be with every reference written out.
struct Counter<'a> {
    links: &'a Links,
    /// Whether to follow links to inner values. A schema may only refer to itself through those, as
    /// a tree's schema does, and such a reference counts as one.
    goes_inside: bool,
    /// The count of each subschema, which is `None` while it is being counted.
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
        for (target, next) in self.links.get(&part).into_iter().flatten() {
            if *target == Target::Same || self.goes_inside {
                count += self.count(*next, depth + 1)?;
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
