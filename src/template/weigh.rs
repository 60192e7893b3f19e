//! Limits the size and depth of a template's values.
//!
//! Fuel pays for a list's slots and not for what they hold, so `[a, a]` doubles a value for next to nothing,
//! and printing or comparing the result then never ends. So before a template is compiled, a filter that
//! weighs is written in after each value that it stores, compares or hands to a filter, test or function.

use super::render::invalid;
use super::scan::range;
use minijinja::machinery::ast::{BinOpKind, Expr};
use minijinja::value::{Kwargs, Rest, Value, ValueKind};
use minijinja::{Environment, Error, State};

/// In bytes, were the value written out.
const MAX_SIZE: usize = 128 << 20;
const MAX_DEPTH: usize = 150;
const MAX_INDENT: usize = 16;
/// What each item of a list or table counts for, beside its text and indentation.
const ITEM_SIZE: usize = 24;
const ITEMS_FOR_A_UNIT_OF_FUEL: usize = 8;
const BYTES_FOR_A_UNIT_OF_FUEL: usize = 4096;

const WEIGH: &str = "|_weigh";
/// For a value that goes into a namespace, which may be at the end of a chain that nothing weighs again.
const WEIGH_ATTRIBUTE: &str = "|_weigh_attribute";

/// The filters and tests that do not look inside a value.
const SHALLOW: [&str; 9] = [
    "default",
    "d",
    "length",
    "count",
    "first",
    "last",
    "defined",
    "undefined",
    "none",
];

/// What to write into a template's text, and where.
#[derive(Debug, Default)]
pub struct Scales(Vec<(usize, &'static str)>);

impl Scales {
    /// Weighs the operands of an expression that walks through them. Arguments are left to [`Self::weigh`].
    pub fn operands(&mut self, expression: &Expr) {
        match expression {
            Expr::Filter(filter) if !SHALLOW.contains(&filter.name) => {
                filter.expr.iter().for_each(|input| self.weigh(input));
            }
            Expr::Test(test) if !SHALLOW.contains(&test.name) => self.weigh(&test.expr),
            Expr::GetItem(access) => self.weigh(&access.subscript_expr),
            Expr::Map(map) => map.keys.iter().for_each(|key| self.weigh(key)),
            Expr::Compare(chain) => {
                self.weigh(&chain.expr);
                chain
                    .ops
                    .iter()
                    .for_each(|operation| self.weigh(&operation.expr));
            }
            Expr::BinOp(operation) => {
                use BinOpKind::{Concat, Eq, Gt, Gte, In, Lt, Lte, Ne};
                let operands = [&operation.left, &operation.right];
                let walks = match operation.op {
                    Concat => true,
                    In => !matches!(operation.left, Expr::Const(_)),
                    Eq | Ne | Lt | Lte | Gt | Gte => {
                        !operands.iter().any(|side| matches!(side, Expr::Const(_)))
                    }
                    _ => false,
                };
                operands
                    .into_iter()
                    .filter(|_| walks)
                    .for_each(|operand| self.weigh(operand));
            }
            _ => {}
        }
    }

    pub fn assignment(&mut self, target: &Expr, value: &Expr) {
        let filter = if has_attribute(target) {
            WEIGH_ATTRIBUTE
        } else {
            WEIGH
        };
        match value {
            // `set a, b = x, y` has no bracket to put a filter after.
            Expr::Tuple(tuple) => tuple
                .items
                .iter()
                .for_each(|item| self.append(item, filter)),
            value => self.append(value, filter),
        }
    }

    pub fn weigh(&mut self, value: &Expr) {
        self.append(value, WEIGH);
    }

    fn append(&mut self, value: &Expr, filter: &'static str) {
        let place = range(value.span());
        match value {
            Expr::Const(_) | Expr::UnaryOp(_) | Expr::Test(_) | Expr::Compare(_) => {}
            Expr::IfExpr(choice) => {
                choice
                    .false_expr
                    .iter()
                    .chain([&choice.true_expr])
                    .for_each(|branch| self.append(branch, filter));
            }
            Expr::BinOp(operation) => match operation.op {
                BinOpKind::ScAnd | BinOpKind::ScOr => {
                    self.append(&operation.left, filter);
                    self.append(&operation.right, filter);
                }
                BinOpKind::Add | BinOpKind::Mul => {
                    self.0
                        .extend([(place.end, filter), (place.end, ")"), (place.start, "(")]);
                }
                _ => {}
            },
            _ => self.0.push((place.end, filter)),
        }
    }

    /// Of values that end at one place the inner one goes first, and it was noted last.
    fn in_order(&self) -> Vec<(usize, &'static str)> {
        let mut insertions = self.0.clone();
        insertions.reverse();
        insertions.sort_by_key(|&(offset, _)| offset);
        insertions
    }

    pub fn write_into(&self, text: &str) -> String {
        let mut written = String::new();
        let mut copied = 0;
        for (offset, insertion) in self.in_order() {
            written += &text[copied..offset];
            written += insertion;
            copied = offset;
        }
        written + &text[copied..]
    }

    /// Where an offset in what [`Self::write_into`] gave lies in the author's text.
    pub fn original(&self, mut offset: usize) -> usize {
        for (at, insertion) in self.in_order() {
            if offset > at {
                offset = offset.saturating_sub(insertion.len()).max(at);
            }
        }
        offset
    }
}

fn has_attribute(target: &Expr) -> bool {
    match target {
        Expr::Var(_) => false,
        Expr::List(targets) => targets.items.iter().any(has_attribute),
        Expr::Tuple(targets) => targets.items.iter().any(has_attribute),
        _ => true,
    }
}

#[derive(Default)]
pub struct Weight {
    size: usize,
    items: usize,
    has_namespace: bool,
}

impl Weight {
    /// Fails as soon as the value is seen to be over a limit.
    pub fn of(value: &Value) -> Result<Self, Error> {
        let mut weight = Self::default();
        weight.add(value, 0)?;
        Ok(weight)
    }

    fn add(&mut self, value: &Value, depth: usize) -> Result<(), Error> {
        self.items += 1;
        self.size += ITEM_SIZE + 4 * depth + value.as_str().map_or(0, str::len);
        if self.size > MAX_SIZE {
            let limit = bytesize::ByteSize(MAX_SIZE as u64);
            return Err(invalid(format!(
                "a value is larger than the limit of {limit}; name a file in place of it"
            )));
        }
        if depth > MAX_DEPTH {
            return Err(invalid(format!(
                "a value nests deeper than the limit of {MAX_DEPTH}"
            )));
        }
        let Some(object) = value.as_object() else {
            return Ok(());
        };
        if value.kind() != ValueKind::Map {
            return object
                .try_iter()
                .into_iter()
                .flatten()
                .try_for_each(|item| self.add(&item, depth + 1));
        }
        self.has_namespace |= is_a(value, "::Namespace");
        for (key, item) in object.try_iter_pairs().into_iter().flatten() {
            self.add(&key, depth + 1)?;
            self.add(&item, depth + 1)?;
        }
        Ok(())
    }

    fn charge(self, state: &State) -> Result<(), Error> {
        state.consume_fuel(
            (self.items / ITEMS_FOR_A_UNIT_OF_FUEL + self.size / BYTES_FOR_A_UNIT_OF_FUEL) as u64,
        )
    }
}

/// minijinja keeps these types private, so they are known by name.
fn is_a(value: &Value, type_name: &str) -> bool {
    value
        .as_object()
        .is_some_and(|object| object.type_name().ends_with(type_name))
}

/// A lazy value, such as a slice or a chain, holds those that it came from, at a depth that weighing cannot see.
fn settled(value: &Value) -> Result<Value, Error> {
    if value.kind() == ValueKind::Iterable || is_a(value, "::MergeSeq") {
        return Ok(value.try_iter()?.collect());
    }
    if is_a(value, "::MergeDict") {
        let pairs = value
            .try_iter()?
            .map(|key| value.get_item(&key).map(|item| (key, item)));
        return Ok(Value::from_pairs(pairs.collect::<Result<Vec<_>, _>>()?));
    }
    Ok(value.clone())
}

pub fn install(environment: &mut Environment) {
    environment.add_filter(&WEIGH[1..], |state: &State, value: &Value| {
        Weight::of(value)?.charge(state)?;
        settled(value)
    });
    environment.add_filter(&WEIGH_ATTRIBUTE[1..], |state: &State, value: &Value| {
        let weight = Weight::of(value)?;
        if weight.has_namespace {
            return Err(invalid(
                "a namespace cannot be put in another; copy it with `dict(…)`",
            ));
        }
        weight.charge(state)?;
        settled(value)
    });
    environment.add_filter(
        "tojson",
        |value: &Value, indent: Option<Value>, named: Kwargs| {
            let width = indent
                .clone()
                .or(named.peek("indent")?)
                .and_then(|width| width.as_usize());
            if width.is_some_and(|width| width > MAX_INDENT) {
                return Err(invalid(format!(
                    "the indent is wider than the limit of {MAX_INDENT}"
                )));
            }
            minijinja::filters::tojson(value, indent, named)
        },
    );
    environment.add_function("debug", |state: &State, values: Rest<Value>| {
        let variables = state
            .known_variables()
            .into_iter()
            .filter_map(|name| state.lookup(&name));
        Weight::of(&variables.chain(values.iter().cloned()).collect())?.charge(state)?;
        Ok::<_, Error>(minijinja::functions::debug(state, values))
    });
}
