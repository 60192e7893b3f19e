//! Finds what a template uses, and what is wrong with it, without rendering it.

use super::parse_limits;
use super::shell_reader::ShellReader;
use super::size_checks::SizeChecks;
use super::syntax::{Form, constant, path, range, shell_source, shell_syntax, syntax};
use crate::model::Problem;
use minijinja::machinery::ast::{Call, CallArg, Expr, Filter, Stmt};
use minijinja::machinery::{Span, parse, parse_expr};
use std::ops::Range;

/// What a template uses and includes, and what is wrong with it.
#[derive(Debug, Default)]
pub struct Scan {
    pub uses: Vec<Use>,
    pub includes: Vec<Include>,
    /// The names that are set at the top level, which an extending or extended template sees too.
    pub assigned: Vec<String>,
    pub problems: Vec<(Range<usize>, Problem)>,
    pub(super) size_checks: SizeChecks,
}

/// A variable with the attributes that follow it, such as `steps.plan.text`.
#[derive(Clone, Debug)]
pub struct Use {
    pub path: Vec<(String, Range<usize>)>,
    /// The place where the `safe` filter turns the variable into shell code.
    pub spliced: Option<Range<usize>>,
    /// Whether `default` or `is defined` allows for the variable's absence.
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

/// The names that every template may use, separated by spaces.
const FILTERS: &str = "abs attr batch bool capitalize chain count d default dictsort e escape \
    first float format groupby indent int items join last length lines list lower map max min \
    pprint reject rejectattr replace reverse round safe select selectattr slice sort split string \
    sum title tojson trim unique upper zip";

const TESTS: &str = "boolean defined divisibleby endingwith eq equalto escaped even false \
    filter float ge greaterthan gt in int integer iterable le lessthan lower lt mapping ne none \
    number odd overlapping safe sameas sequence startingwith string test true undefined upper";

const FUNCTIONS: &str = "range dict namespace debug super self caller loop";

/// The variables whose value an agent may have written.
const FROM_AGENTS: [&str; 6] = ["steps", "item", "feedback", "text", "data", "changed"];
/// Each use of a name searches all the locals, so their number is limited.
const MAX_LOCALS: usize = 1000;

struct Scanner {
    scan: Scan,
    /// Each local name, with the uses that its value came from.
    locals: Vec<(String, Vec<usize>)>,
    /// The uses reached so far, directly or through a local.
    reached: Vec<usize>,
    shell: Option<ShellReader>,
}

pub fn scan(text: &str, form: Form) -> Scan {
    let source = match form {
        Form::Argument | Form::Command => &shell_source(text),
        Form::Text | Form::Expression => text,
    };
    let syntax = match form {
        Form::Command => shell_syntax(),
        _ => syntax(),
    };
    if let Err(excess) = parse_limits::check(source, form == Form::Expression, syntax.clone()) {
        return Scan {
            problems: vec![excess],
            ..Scan::default()
        };
    }

    let mut scanner = Scanner {
        scan: Scan::default(),
        locals: Vec::new(),
        reached: Vec::new(),
        shell: (form == Form::Command).then(ShellReader::default),
    };
    let parsed = match form {
        Form::Expression => parse_expr(source).map(|expression| scanner.expression(&expression)),
        _ => parse(source, "", syntax).map(|template| scanner.statement(&template)),
    };
    if let Err(error) = parsed {
        let place = error.range().unwrap_or(0..text.len());
        scanner.problem(place, syntax_problem(&error, text, form));
    }
    scanner.scan.assigned = scanner.locals.into_iter().map(|(name, _)| name).collect();
    scanner.scan
}

fn syntax_problem(error: &minijinja::Error, text: &str, form: Form) -> Problem {
    let detail = error.detail().unwrap_or("syntax error");
    let help = match form {
        _ if detail.contains("recursion") => "nest fewer brackets and blocks",
        Form::Expression if text.contains("{{") => {
            "this is a bare expression: leave out `{{` and `}}`"
        }
        Form::Expression => {
            "write an expression such as `inputs.mode == 'fast' and not inputs.skip`"
        }
        _ => {
            "close each `{{ }}` and `{% %}`; to keep braces as they are, put them in \
             `{% raw %}…{% endraw %}`"
        }
    };
    Problem::new(format!("invalid template: {detail}")).help(help)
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
            Stmt::EmitRaw(text) => {
                if let Some(shell) = &mut self.shell {
                    shell.read(text.raw);
                }
            }
            Stmt::EmitExpr(emit) => self.emit(&emit.expr, emit.span()),
            Stmt::IfCond(branch) => {
                self.expression(&branch.expr);
                self.statements(&branch.true_body);
                self.statements(&branch.false_body);
            }
            Stmt::ForLoop(each) => {
                self.scoped(|this| {
                    this.scan.size_checks.weigh(&each.iter);
                    let sources = this.sources(&each.iter);
                    this.bind(&each.target, &sources);
                    this.locals.push(("loop".into(), sources));
                    this.expressions(&each.filter_expr);
                    this.statements(&each.body);
                });
                self.statements(&each.else_body);
            }
            Stmt::WithBlock(with) => self.scoped(|this| {
                for (target, value) in &with.assignments {
                    this.assign(target, value);
                }
                this.statements(&with.body);
            }),
            Stmt::Set(set) => self.assign(&set.target, &set.expr),
            Stmt::Continue(_) | Stmt::Break(_) => {}
            _ if self.shell.is_some() => {
                let message =
                    "a command may only use the tags `if`, `for`, `with` and `set NAME = …`";
                let help = "prepare the text in a `prompt` step, and use that step's `text` here";
                self.problem(0..0, Problem::new(message).help(help));
            }
            _ => self.prose_statement(statement),
        }
    }

    /// Scans a `{{ … }}`. In a command, it must stand where its value can be quoted.
    fn emit(&mut self, value: &Expr, span: Span) {
        self.expression(value);
        let Some(shell) = &mut self.shell else {
            return;
        };
        let is_code = matches!(value, Expr::Filter(filter) if filter.name == "safe");
        if is_code {
            shell.read("code");
        } else if let Err(problem) = shell.value() {
            self.problem(range(span), problem);
        }
    }

    fn prose_statement(&mut self, statement: &Stmt) {
        match statement {
            Stmt::SetBlock(set) => {
                self.expressions(&set.filter);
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
                for (name, alias) in &import.names {
                    self.bind(alias.as_ref().unwrap_or(name), &[]);
                }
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
            this.bind_all(parameters, &[]);
            for default in defaults {
                this.scan.size_checks.weigh(default);
            }
            this.expressions(defaults);
            this.statements(body);
        });
    }

    fn include(&mut self, name: &Expr, optional: bool) {
        let range = range(name.span());
        let Some(name) = constant(name) else {
            let message = "a template's name must be written out, so that it can be checked";
            let help = "choose between quoted names with `{% if %}`";
            self.problem(range, Problem::new(message).help(help));
            return;
        };
        let locals = self.locals.iter().map(|(name, _)| name.clone()).collect();
        self.scan.includes.push(Include {
            name,
            range,
            optional,
            locals,
        });
    }

    fn assign(&mut self, target: &Expr, value: &Expr) {
        self.scan.size_checks.assignment(target, value);
        let sources = self.sources(value);
        self.bind(target, &sources);
    }

    fn bind(&mut self, target: &Expr, sources: &[usize]) {
        match target {
            Expr::Var(variable) => self.bind_name(variable.id, variable.span(), sources),
            Expr::List(targets) => self.bind_all(&targets.items, sources),
            Expr::Tuple(targets) => self.bind_all(&targets.items, sources),
            _ if self.shell.is_some() => {
                let problem = Problem::new("a command may only set plain names");
                self.problem(range(target.span()), problem.help("write `set NAME = …`"));
            }
            _ => {}
        }
    }

    fn bind_all(&mut self, targets: &[Expr], sources: &[usize]) {
        for target in targets {
            self.bind(target, sources);
        }
    }

    fn bind_name(&mut self, name: &str, span: Span, sources: &[usize]) {
        if self.locals.len() >= MAX_LOCALS {
            let message = format!("the template sets more names than the limit of {MAX_LOCALS}");
            let help = "keep the values in a list or a table";
            self.problem(range(span), Problem::new(message).help(help));
            return;
        }
        // An assignment inside an `if` may not happen, and then the earlier value stands.
        let mut all = self.local(name).unwrap_or_default();
        // Only in a command does it matter where a value came from.
        if self.shell.is_some() {
            all.extend(sources);
        }
        all.sort_unstable();
        all.dedup();
        self.locals.push((name.into(), all));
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
        for expression in expressions {
            self.expression(expression);
        }
    }

    fn arguments(&mut self, arguments: &[CallArg]) {
        for CallArg::Pos(value)
        | CallArg::Kwarg(_, value)
        | CallArg::PosSplat(value)
        | CallArg::KwargSplat(value) in arguments
        {
            self.scan.size_checks.weigh(value);
            self.expression(value);
        }
    }

    fn expression(&mut self, expression: &Expr) {
        if let Some(path) = path(expression) {
            self.variable(path);
            return;
        }
        self.scan.size_checks.operands(expression);
        match expression {
            Expr::Var(_) | Expr::Const(_) => {}
            Expr::Slice(slice) => {
                self.expressions(&slice.start);
                self.expressions(&slice.stop);
                self.expressions(&slice.step);
                self.expression(&slice.expr);
            }
            Expr::UnaryOp(operation) => self.expression(&operation.expr),
            Expr::BinOp(operation) => self.expressions([&operation.left, &operation.right]),
            Expr::Compare(chain) => {
                self.expressions(chain.ops.iter().map(|operation| &operation.expr));
                self.expression(&chain.expr);
            }
            Expr::IfExpr(choice) => {
                self.expressions(&choice.false_expr);
                self.expressions([&choice.test_expr, &choice.true_expr]);
            }
            Expr::GetAttr(access) => self.expression(&access.expr),
            Expr::GetItem(access) => self.expressions([&access.expr, &access.subscript_expr]),
            Expr::List(list) => self.expressions(&list.items),
            Expr::Tuple(tuple) => self.expressions(&tuple.items),
            Expr::Map(map) => self.expressions(map.keys.iter().chain(&map.values)),
            Expr::Call(call) => self.call(call, call.span()),
            Expr::Test(test) => {
                let guards = ["defined", "undefined"].contains(&test.name);
                self.operand(Some(&test.expr), guards);
                self.arguments(&test.args);
                self.name("test", test.name, TESTS, test.span());
            }
            Expr::Filter(filter) => self.filter(filter, filter.span()),
        }
    }

    fn variable(&mut self, path: Vec<(String, Range<usize>)>) {
        let root = path[0].0.as_str();
        let local = self.local(root);
        // In a command, a name that is set on one branch only may still be the outer one.
        let may_be_outer = local.is_none() || (self.shell.is_some() && FROM_AGENTS.contains(&root));
        if may_be_outer && !FUNCTIONS.split(' ').any(|name| name == root) {
            self.reached.push(self.scan.uses.len());
            self.scan.uses.push(Use {
                path,
                spliced: None,
                guarded: local.is_some(),
            });
        }
        self.reached.extend(local.unwrap_or_default());
    }

    fn call(&mut self, call: &Call, span: Span) {
        self.expression(&call.expr);
        self.arguments(&call.args);
        let Expr::GetAttr(method) = &call.expr else {
            return;
        };
        // Only what the template has made itself, such as `loop` or an import, has methods.
        if let Expr::Var(owner) = &method.expr
            && (self.local(owner.id).is_some() || owner.id == "self")
        {
            return;
        }
        let problem = Problem::new(format!("values have no method `{}`", method.name));
        let help = "use a filter or a test, as in `text | trim` or `text is startingwith('a')`";
        self.problem(range(span), problem.help(help));
    }

    fn filter(&mut self, filter: &Filter, span: Span) {
        let guards = ["default", "d"].contains(&filter.name);
        let sources = self.operand(filter.expr.as_ref(), guards);
        self.arguments(&filter.args);
        self.name("filter", filter.name, FILTERS, span);

        let mut may_splice = filter.name == "safe";
        // `map` applies the filter that its first argument names.
        if filter.name == "map"
            && let Some(CallArg::Pos(name) | CallArg::PosSplat(name)) = filter.args.first()
        {
            let mapped = constant(name);
            if let Some(name) = &mapped {
                self.name("filter", name, FILTERS, span);
            }
            may_splice = mapped.is_none_or(|name| name == "safe" || name == "map");
        }
        if may_splice && self.shell.is_some() {
            for source in sources {
                self.scan.uses[source].spliced = Some(range(span));
            }
        }
    }

    /// Scans the input of a filter or a test. `guarded` says that the input may be undefined.
    fn operand(&mut self, operand: Option<&Expr>, guarded: bool) -> Vec<usize> {
        let Some(operand) = operand else {
            return Vec::new();
        };
        let first = self.scan.uses.len();
        let sources = self.sources(operand);
        for used in &mut self.scan.uses[first..] {
            used.guarded |= guarded;
        }
        sources
    }

    fn name(&mut self, kind: &str, name: &str, known: &str, span: Span) {
        if !known.split(' ').any(|known| known == name) {
            self.problem(range(span), Problem::unknown(kind, name, known.split(' ')));
        }
    }
}
