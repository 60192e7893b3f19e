//! Finds what a template uses, and what is wrong with it, without rendering it.

use super::extent;
use super::render::{shell_source, shell_syntax, syntax};
use super::shell::Reader;
use super::weigh::Scales;
use crate::model::Problem;
use minijinja::machinery::ast::{CallArg, Expr, Stmt};
use minijinja::machinery::{Span, parse, parse_expr};
use std::ops::Range;

const FILTERS: &str = "abs attr batch bool capitalize chain count d default dictsort e escape first float format groupby \
    indent int items join last length lines list lower map max min pprint reject rejectattr replace reverse round safe \
    select selectattr slice sort split string sum title tojson trim unique upper zip";
const TESTS: &str = "boolean defined divisibleby endingwith eq equalto escaped even false filter float ge greaterthan gt in \
    int integer iterable le lessthan lower lt mapping ne none number odd overlapping safe sameas sequence startingwith string test \
    true undefined upper";
const FUNCTIONS: [&str; 8] = [
    "range",
    "dict",
    "namespace",
    "debug",
    "super",
    "self",
    "caller",
    "loop",
];
/// Each use of a name looks through them all.
const MAX_LOCALS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Text,
    Expression,
    Command,
    /// One item of a command's list.
    Argument,
}

#[derive(Debug, Default)]
pub struct Scan {
    pub uses: Vec<Use>,
    pub includes: Vec<Include>,
    /// Names given a value at the top level, which an extending or extended template sees too.
    pub assigned: Vec<String>,
    pub problems: Vec<(Range<usize>, Problem)>,
    pub(super) scales: Scales,
}

/// A variable with the attributes that follow it, such as `steps.plan.text`.
#[derive(Clone, Debug)]
pub struct Use {
    pub path: Vec<(String, Range<usize>)>,
    /// Where the `safe` filter turns it into shell code.
    pub spliced: Option<Range<usize>>,
    /// Whether `default` or `is defined` allows for its absence.
    pub guarded: bool,
}

#[derive(Debug)]
pub struct Include {
    pub name: String,
    pub range: Range<usize>,
    pub optional: bool,
    /// The loop variables and the like that the included file sees.
    pub locals: Vec<String>,
}

struct Scanner {
    scan: Scan,
    /// Each local name, with the uses that its value came from.
    locals: Vec<(String, Vec<usize>)>,
    /// The uses reached so far, directly or through a local.
    reached: Vec<usize>,
    shell: Option<Reader>,
}

pub fn scan(text: &str, form: Form) -> Scan {
    let shell = (form == Form::Command).then(Reader::default);
    let mut scanner = Scanner {
        scan: Scan::default(),
        locals: Vec::new(),
        reached: Vec::new(),
        shell,
    };
    let source = if matches!(form, Form::Argument | Form::Command) {
        &shell_source(text)
    } else {
        text
    };
    let syntax = if form == Form::Command {
        shell_syntax()
    } else {
        syntax()
    };
    if let Err(excess) = extent::check(source, form == Form::Expression, syntax.clone()) {
        return Scan {
            problems: vec![excess],
            ..Scan::default()
        };
    }
    let parsed = match form {
        Form::Expression => parse_expr(source).map(|expression| scanner.expression(&expression)),
        _ => parse(source, "", syntax).map(|template| scanner.statement(&template)),
    };
    if let Err(error) = parsed {
        let help = match form {
            _ if error
                .detail()
                .is_some_and(|detail| detail.contains("recursion")) =>
            {
                "nest fewer brackets and blocks"
            }
            Form::Expression if text.contains("{{") => {
                "this is a bare expression: leave out `{{` and `}}`"
            }
            Form::Expression => {
                "write an expression such as `inputs.mode == 'fast' and not inputs.skip`"
            }
            _ => {
                "close each `{{ }}` and `{% %}`; to keep braces as they are, put them in `{% raw %}…{% endraw %}`"
            }
        };
        let problem = Problem::new(format!(
            "invalid template: {}",
            error.detail().unwrap_or("syntax error")
        ))
        .help(help);
        scanner
            .scan
            .problems
            .push((error.range().unwrap_or(0..text.len()), problem));
    }
    scanner.scan.assigned = scanner.locals.into_iter().map(|(name, _)| name).collect();
    scanner.scan
}

/// The expression of a text that is one `{{ … }}` and nothing else.
pub fn lone_expression(text: &str) -> Option<&str> {
    let inner = text.trim().strip_prefix("{{")?.strip_suffix("}}")?;
    let inner = inner.strip_prefix('-').unwrap_or(inner);
    let inner = inner.strip_suffix('-').unwrap_or(inner);
    // The expression parser is not made to meet the end of a tag. A mistake is reported when the text is rendered.
    let Stmt::Template(template) = parse(text.trim(), "", syntax()).ok()? else {
        return None;
    };
    matches!(template.children[..], [Stmt::EmitExpr(_)]).then_some(inner)
}

pub(super) fn range(span: Span) -> Range<usize> {
    span.start_offset as usize..span.end_offset as usize
}

fn constant(expression: &Expr) -> Option<String> {
    expression.as_const()?.as_str().map(Into::into)
}

impl Scanner {
    fn problem(&mut self, range: Range<usize>, problem: Problem) {
        self.scan.problems.push((range, problem));
    }

    fn statements(&mut self, statements: &[Stmt]) {
        for statement in statements {
            self.statement(statement);
            self.reached.clear();
        }
    }

    fn scoped(&mut self, inside: impl FnOnce(&mut Self)) {
        let outer = self.locals.len();
        inside(self);
        self.locals.truncate(outer);
    }

    fn statement(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Template(template) => self.statements(&template.children),
            Stmt::EmitRaw(text) => self.shell.iter_mut().for_each(|shell| shell.read(text.raw)),
            Stmt::EmitExpr(emit) => {
                self.expression(&emit.expr);
                let is_code = matches!(&emit.expr, Expr::Filter(filter) if filter.name == "safe");
                match &mut self.shell {
                    Some(shell) if is_code => shell.read("code"),
                    Some(shell) => self.scan.problems.extend(
                        shell
                            .value()
                            .err()
                            .map(|problem| (range(emit.span()), problem)),
                    ),
                    None => {}
                }
            }
            Stmt::IfCond(branch) => {
                self.expression(&branch.expr);
                self.statements(&branch.true_body);
                self.statements(&branch.false_body);
            }
            Stmt::ForLoop(each) => {
                self.scoped(|this| {
                    this.scan.scales.weigh(&each.iter);
                    let sources = this.sources(&each.iter);
                    this.bind(&each.target, &sources);
                    this.locals.push(("loop".into(), sources));
                    each.filter_expr
                        .iter()
                        .for_each(|filter| this.expression(filter));
                    this.statements(&each.body);
                });
                self.statements(&each.else_body);
            }
            Stmt::WithBlock(with) => self.scoped(|this| {
                with.assignments
                    .iter()
                    .for_each(|(target, value)| this.assign(target, value));
                this.statements(&with.body);
            }),
            Stmt::Set(set) => self.assign(&set.target, &set.expr),
            Stmt::Continue(_) | Stmt::Break(_) => {}
            _ if self.shell.is_some() => {
                let problem = Problem::new(
                    "a command may only use the tags `if`, `for`, `with` and `set NAME = …`",
                );
                self.problem(
                    0..0,
                    problem.help(
                        "prepare the text in a `prompt` step, and use that step's `text` here",
                    ),
                );
            }
            _ => self.prose_statement(statement),
        }
    }

    fn prose_statement(&mut self, statement: &Stmt) {
        match statement {
            Stmt::SetBlock(set) => {
                set.filter.iter().for_each(|filter| self.expression(filter));
                self.statements(&set.body);
                self.bind(&set.target, &[]);
            }
            Stmt::AutoEscape(block) => self.statements(&block.body),
            Stmt::Block(block) => self.scoped(|this| this.statements(&block.body)),
            Stmt::FilterBlock(block) => {
                self.expression(&block.filter);
                self.statements(&block.body);
            }
            Stmt::Extends(extends) => self.include(&extends.name, false),
            Stmt::Include(include) => self.include(&include.name, include.ignore_missing),
            Stmt::Import(import) => {
                self.include(&import.expr, false);
                self.bind(&import.name, &[]);
            }
            Stmt::FromImport(import) => {
                self.include(&import.expr, false);
                import
                    .names
                    .iter()
                    .for_each(|(name, alias)| self.bind(alias.as_ref().unwrap_or(name), &[]));
            }
            Stmt::Macro(declared) => {
                self.locals.push((declared.name.into(), Vec::new()));
                self.function(&declared.args, &declared.defaults, &declared.body);
            }
            Stmt::CallBlock(block) => {
                self.expression(&block.call.expr);
                self.arguments(&block.call.args);
                self.function(
                    &block.macro_decl.args,
                    &block.macro_decl.defaults,
                    &block.macro_decl.body,
                );
            }
            Stmt::Do(action) => {
                self.expression(&action.call.expr);
                self.arguments(&action.call.args);
            }
            _ => {}
        }
    }

    fn function(&mut self, parameters: &[Expr], defaults: &[Expr], body: &[Stmt]) {
        self.scoped(|this| {
            parameters
                .iter()
                .for_each(|parameter| this.bind(parameter, &[]));
            defaults
                .iter()
                .for_each(|default| this.scan.scales.weigh(default));
            this.expressions(defaults);
            this.statements(body);
        });
    }

    fn include(&mut self, name: &Expr, optional: bool) {
        let range = range(name.span());
        let locals = self.locals.iter().map(|(name, _)| name.clone()).collect();
        match constant(name) {
            Some(name) => self.scan.includes.push(Include {
                name,
                range,
                optional,
                locals,
            }),
            None => {
                let problem = Problem::new(
                    "a template's name must be written out, so that it can be checked",
                );
                self.problem(
                    range,
                    problem.help("choose between quoted names with `{% if %}`"),
                );
            }
        }
    }

    fn assign(&mut self, target: &Expr, value: &Expr) {
        self.scan.scales.assignment(target, value);
        let sources = self.sources(value);
        self.bind(target, &sources);
    }

    fn bind(&mut self, target: &Expr, sources: &[usize]) {
        match target {
            Expr::Var(variable) => {
                // An assignment inside an `if` may not happen, and then the earlier value stands.
                let mut all = self.local(variable.id).unwrap_or_default();
                // Only in a command does it matter where a value came from.
                all.extend(sources.iter().filter(|_| self.shell.is_some()));
                all.sort_unstable();
                all.dedup();
                if self.locals.len() < MAX_LOCALS {
                    return self.locals.push((variable.id.into(), all));
                }
                let problem = Problem::new(format!(
                    "the template sets more names than the limit of {MAX_LOCALS}"
                ));
                self.problem(
                    range(variable.span()),
                    problem.help("keep the values in a list or a table"),
                );
            }
            Expr::List(targets) => targets
                .items
                .iter()
                .for_each(|target| self.bind(target, sources)),
            Expr::Tuple(targets) => targets
                .items
                .iter()
                .for_each(|target| self.bind(target, sources)),
            _ if self.shell.is_some() => {
                self.problem(
                    range(target.span()),
                    Problem::new("a command may only set plain names").help("write `set NAME = …`"),
                );
            }
            _ => {}
        }
    }

    fn local(&self, name: &str) -> Option<Vec<usize>> {
        self.locals
            .iter()
            .rfind(|(local, _)| local == name)
            .map(|(_, sources)| sources.clone())
    }

    /// Scans an expression, and gives the uses that its value comes from.
    fn sources(&mut self, expression: &Expr) -> Vec<usize> {
        let before = self.reached.len();
        self.expression(expression);
        let mut sources = self.reached[before..].to_vec();
        sources.sort_unstable();
        sources.dedup();
        sources
    }

    fn expressions<'a>(&mut self, expressions: impl IntoIterator<Item = &'a Expr<'a>>) {
        expressions
            .into_iter()
            .for_each(|expression| self.expression(expression));
    }

    fn arguments(&mut self, arguments: &[CallArg]) {
        for CallArg::Pos(value)
        | CallArg::Kwarg(_, value)
        | CallArg::PosSplat(value)
        | CallArg::KwargSplat(value) in arguments
        {
            self.scan.scales.weigh(value);
            self.expression(value);
        }
    }

    fn expression(&mut self, expression: &Expr) {
        if let Some(path) = path(expression) {
            let root = path[0].0.as_str();
            let local = self.local(root);
            // In a command, a name that is set on one branch only may still be the outer one.
            let may_be_outer = local.is_none()
                || (self.shell.is_some()
                    && ["steps", "item", "feedback", "text", "data", "changed"].contains(&root));
            if may_be_outer && !FUNCTIONS.contains(&root) {
                self.reached.push(self.scan.uses.len());
                self.scan.uses.push(Use {
                    path,
                    spliced: None,
                    guarded: local.is_some(),
                });
            }
            return self.reached.extend(local.unwrap_or_default());
        }
        self.scan.scales.operands(expression);
        match expression {
            Expr::Var(_) | Expr::Const(_) => {}
            Expr::Slice(slice) => self.expressions(
                [&slice.start, &slice.stop, &slice.step]
                    .into_iter()
                    .flatten()
                    .chain([&slice.expr]),
            ),
            Expr::UnaryOp(operation) => self.expression(&operation.expr),
            Expr::BinOp(operation) => self.expressions([&operation.left, &operation.right]),
            Expr::Compare(chain) => self.expressions(
                chain
                    .ops
                    .iter()
                    .map(|operation| &operation.expr)
                    .chain([&chain.expr]),
            ),
            Expr::IfExpr(choice) => self.expressions(
                choice
                    .false_expr
                    .iter()
                    .chain([&choice.test_expr, &choice.true_expr]),
            ),
            Expr::GetAttr(access) => self.expression(&access.expr),
            Expr::GetItem(access) => self.expressions([&access.expr, &access.subscript_expr]),
            Expr::List(list) => self.expressions(&list.items),
            Expr::Tuple(tuple) => self.expressions(&tuple.items),
            Expr::Map(map) => self.expressions(map.keys.iter().chain(&map.values)),
            Expr::Call(call) => {
                self.expression(&call.expr);
                self.arguments(&call.args);
                if let Expr::GetAttr(method) = &call.expr
                    && !matches!(&method.expr, Expr::Var(owner) if self.local(owner.id).is_some() || owner.id == "self")
                {
                    let problem = Problem::new(format!("values have no method `{}`", method.name));
                    self.problem(
                        range(call.span()),
                        problem.help("use a filter or a test, as in `text | trim` or `text is startingwith('a')`"),
                    );
                }
            }
            Expr::Test(test) => {
                self.operand(
                    Some(&test.expr),
                    ["defined", "undefined"].contains(&test.name),
                );
                self.arguments(&test.args);
                self.name("test", test.name, TESTS, test.span());
            }
            Expr::Filter(filter) => {
                let sources = self.operand(
                    filter.expr.as_ref(),
                    ["default", "d"].contains(&filter.name),
                );
                self.arguments(&filter.args);
                self.name("filter", filter.name, FILTERS, filter.span());
                let mapped = match (filter.name, filter.args.first()) {
                    ("map", Some(CallArg::Pos(name) | CallArg::PosSplat(name))) => {
                        Some(constant(name))
                    }
                    _ => None,
                };
                if let Some(Some(name)) = &mapped {
                    self.name("filter", name, FILTERS, filter.span());
                }
                let may_splice = filter.name == "safe"
                    || mapped.is_some_and(|name| {
                        name.is_none_or(|name| name == "safe" || name == "map")
                    });
                for source in sources
                    .into_iter()
                    .filter(|_| may_splice && self.shell.is_some())
                {
                    self.scan.uses[source].spliced = Some(range(filter.span()));
                }
            }
        }
    }

    fn operand(&mut self, operand: Option<&Expr>, guarded: bool) -> Vec<usize> {
        let first = self.scan.uses.len();
        let sources = operand
            .map(|operand| self.sources(operand))
            .unwrap_or_default();
        self.scan.uses[first..]
            .iter_mut()
            .for_each(|used| used.guarded |= guarded);
        sources
    }

    fn name(&mut self, kind: &str, name: &str, known: &str, span: Span) {
        if !known.split(' ').any(|known| known == name) {
            self.problem(range(span), Problem::unknown(kind, name, known.split(' ')));
        }
    }
}

fn path(expression: &Expr) -> Option<Vec<(String, Range<usize>)>> {
    let (owner, name, range) = match expression {
        Expr::Var(variable) => return Some(vec![(variable.id.into(), range(variable.span()))]),
        Expr::GetAttr(access) => {
            let end = access.span().end_offset as usize;
            (
                &access.expr,
                access.name.into(),
                end.saturating_sub(access.name.len())..end,
            )
        }
        Expr::GetItem(access) => (
            &access.expr,
            constant(&access.subscript_expr)?,
            range(access.subscript_expr.span()),
        ),
        _ => return None,
    };
    let mut path = path(owner)?;
    path.push((name, range));
    Some(path)
}
