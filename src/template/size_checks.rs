use super::syntax::range;
use super::weight::{WEIGH, WEIGH_ATTRIBUTE};
use minijinja::machinery::ast::{BinOp, BinOpKind, Expr};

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
/// The weighing filters to write into a template's text, each with its offset.
#[derive(Debug, Default)]
pub struct SizeChecks(Vec<(usize, &'static str)>);

impl SizeChecks {
    /// Weighs the operands of an expression that walks through them. Arguments are left to
    /// [`Self::weigh`].
    pub fn operands(&mut self, expression: &Expr) {
        match expression {
            Expr::Filter(filter) if !SHALLOW.contains(&filter.name) => {
                if let Some(input) = &filter.expr {
                    self.weigh(input);
                }
            }
            Expr::Test(test) if !SHALLOW.contains(&test.name) => self.weigh(&test.expr),
            Expr::GetItem(access) => self.weigh(&access.subscript_expr),
            Expr::Map(map) => {
                for key in &map.keys {
                    self.weigh(key);
                }
            }
            Expr::Compare(chain) => {
                self.weigh(&chain.expr);
                for operation in &chain.ops {
                    self.weigh(&operation.expr);
                }
            }
            Expr::BinOp(operation) if walks_its_operands(operation) => {
                self.weigh(&operation.left);
                self.weigh(&operation.right);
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
            Expr::Tuple(tuple) => {
                for item in &tuple.items {
                    self.append(item, filter);
                }
            }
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
                if let Some(otherwise) = &choice.false_expr {
                    self.append(otherwise, filter);
                }
                self.append(&choice.true_expr, filter);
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

    /// Sorts by offset. Where two values end together, the inner one, noted last, goes first.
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

    /// Maps an offset in the result of [`Self::write_into`] back to the author's text.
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

/// A comparison with a constant ends as soon as the constant does.
fn walks_its_operands(operation: &BinOp) -> bool {
    use BinOpKind::{Concat, Eq, Gt, Gte, In, Lt, Lte, Ne};
    let is_constant = |side: &Expr| matches!(side, Expr::Const(_));
    match operation.op {
        Concat => true,
        In => !is_constant(&operation.left),
        Eq | Ne | Lt | Lte | Gt | Gte => {
            !is_constant(&operation.left) && !is_constant(&operation.right)
        }
        _ => false,
    }
}
