//! Works out how a value at some point of a shell script must be quoted.
//!
//! Values reach the shell in environment variables, so a misjudged point could garble a value but
//! never run it.

use crate::model::Problem;

/// The quotes that are open at some point of a shell script.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quoting {
    Bare,
    /// No quotes are open, but this is an assignment or a redirection, which takes only one word.
    OneWord,
    Single,
    Double,
    Comment,
}

impl Quoting {
    /// Returns the shell code that gives a variable's value as one word under this quoting.
    pub fn reference(self, name: &str) -> String {
        match self {
            Self::Single => format!("'\"${name}\"'"),
            Self::Double => format!("${{{name}}}"),
            Self::Bare | Self::OneWord | Self::Comment => format!("\"${name}\""),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Frame {
    /// `( )`, or `$( )` with the command that it interrupts.
    Parentheses(Option<SimpleCommand>),
    Single,
    Double,
    Comment,
    Backticks,
    /// `$(( ))`, with the number of parentheses that are open.
    Arithmetic(usize),
    Braces,
    DollarSingle,
    Heredoc {
        line: String,
    },
}

/// Where the reader stands in a simple command.
#[derive(Clone, Debug, Default, PartialEq)]
struct SimpleCommand {
    named: bool,
    word: Option<String>,
    redirecting: bool,
    awaits_delimiter: bool,
}

/// Words after which a command's name is still to come.
const LEAD_INS: [&str; 12] = [
    "if", "then", "elif", "else", "while", "until", "do", "!", "{", "time", "exec", "command",
];

#[derive(Default)]
pub struct ShellReader {
    frames: Vec<Frame>,
    command: SimpleCommand,
    /// The delimiters of heredocs whose bodies have not ended.
    heredocs: Vec<String>,
    escaped: bool,
    after_dollar: bool,
}

impl ShellReader {
    pub fn read(&mut self, code: &str) {
        let mut rest = code;
        while let Some(c) = rest.chars().next() {
            let taken = self.step(c, rest);
            self.after_dollar = c == '$'
                && taken == 1
                && !std::mem::take(&mut self.after_dollar)
                && !rest.is_empty();
            rest = &rest[taken..];
        }
        self.after_dollar &= !code.ends_with("\\$");
    }

    /// Returns how a value that comes next must be quoted, or why no value may stand there.
    pub fn value(&mut self) -> Result<Quoting, Problem> {
        const THROUGH_A_VARIABLE: &str = "assign it first, as in `x={{ … }}`, and use `$x` here";
        let refuse = |place: &str, help: &str| {
            Err(Problem::new(format!("a value cannot be passed safely {place}")).help(help))
        };
        let escaped = std::mem::take(&mut self.escaped);
        let after_dollar = std::mem::take(&mut self.after_dollar);
        for frame in &self.frames {
            match frame {
                Frame::Heredoc { .. } => {
                    return refuse(
                        "inside a heredoc",
                        "pipe it in with `printf '%s\\n' {{ … }} | …`",
                    );
                }
                Frame::Backticks => return refuse("inside backticks", "write `$( … )`"),
                Frame::Arithmetic(_) => {
                    return refuse(
                        "inside `$(( ))`",
                        "compute it in the template, as in `{{ n + 1 }}`",
                    );
                }
                Frame::Braces => return refuse("inside `${ }`", THROUGH_A_VARIABLE),
                Frame::DollarSingle => {
                    return refuse("inside `$' '`", "close the quotes before it");
                }
                _ => {}
            }
        }
        let quoting = match self.frames.last() {
            Some(Frame::Comment) => return Ok(Quoting::Comment),
            Some(Frame::Single) => Quoting::Single,
            Some(Frame::Double) => Quoting::Double,
            _ => Quoting::Bare,
        };
        let command = &mut self.command;
        let word = command.word.get_or_insert_default();
        word.push('\0');
        if escaped || (after_dollar && quoting != Quoting::Single) {
            refuse(
                "right after `\\` or `$`",
                "remove that character, or escape it with `\\`",
            )
        } else if command.awaits_delimiter {
            refuse("as a heredoc's delimiter", "write the delimiter out")
        } else if !command.named && !command.redirecting && !is_assignment(word) {
            refuse(
                "as the command's name",
                "name the command, or mark text that you trust as code: `{{ … | safe }}`",
            )
        } else if quoting == Quoting::Bare && (command.redirecting || is_assignment(word)) {
            Ok(Quoting::OneWord)
        } else {
            Ok(quoting)
        }
    }

    /// Reads the character `c` that starts `rest`, and returns the number of bytes that it took.
    fn step(&mut self, c: char, rest: &str) -> usize {
        if std::mem::take(&mut self.escaped) {
            if c != '\n' {
                self.extend_word(c);
            }
            return c.len_utf8();
        }
        match (self.frames.last_mut(), c) {
            (Some(Frame::Heredoc { line }), '\n') => {
                let line = std::mem::take(line);
                let unindented = line.trim_start_matches('\t');
                if self.heredocs.first().is_some_and(|end| end == unindented) {
                    self.heredocs.remove(0);
                }
                self.frames.pop_if(|_| self.heredocs.is_empty());
            }
            (Some(Frame::Heredoc { line }), _) => line.push(c),
            (Some(Frame::Comment), '\n') => {
                self.frames.pop();
                return 0;
            }
            (Some(Frame::Comment), _) => {}
            (Some(Frame::Single | Frame::DollarSingle), '\'')
            | (Some(Frame::Double), '"')
            | (Some(Frame::Backticks), '`')
            | (Some(Frame::Braces), '}')
            | (Some(Frame::Arithmetic(1)), ')') => _ = self.frames.pop(),
            (Some(Frame::Single), _) => self.extend_word(c),
            (_, '\\') => self.escaped = true,
            (Some(Frame::Backticks | Frame::DollarSingle), _) => {}
            (Some(Frame::Arithmetic(open)), '(') => *open += 1,
            (Some(Frame::Arithmetic(open)), ')') => *open -= 1,
            (Some(Frame::Arithmetic(_)), _) => {}
            (_, '`') => return self.open(Frame::Backticks, "`"),
            _ if rest.starts_with("$((") => return self.open(Frame::Arithmetic(2), "$(("),
            _ if rest.starts_with("${") => return self.open(Frame::Braces, "${"),
            _ if rest.starts_with("$(") => {
                self.extend_word(c);
                self.frames
                    .push(Frame::Parentheses(Some(std::mem::take(&mut self.command))));
                return 2;
            }
            (Some(Frame::Double), _) => self.extend_word(c),
            (_, '"') => return self.open(Frame::Double, "\""),
            (Some(Frame::Braces), _) => {}
            _ => return self.step_unquoted(c, rest),
        }
        c.len_utf8()
    }

    fn step_unquoted(&mut self, c: char, rest: &str) -> usize {
        match c {
            '\'' => return self.open(Frame::Single, "'"),
            '$' if rest.starts_with("$'") => return self.open(Frame::DollarSingle, "$'"),
            '#' if self.command.word.is_none() => self.frames.push(Frame::Comment),
            ' ' | '\t' => self.end_word(),
            '<' | '>' => {
                self.command
                    .word
                    .take_if(|word| word.bytes().all(|byte| byte.is_ascii_digit()));
                self.end_word();
                let operator = ["<<<", "<<-", "<<", ">&", "<&", ">|"]
                    .into_iter()
                    .find(|operator| rest.starts_with(operator));
                self.command.redirecting = true;
                self.command.awaits_delimiter = matches!(operator, Some("<<" | "<<-"));
                return operator.map_or(1, str::len);
            }
            ';' | '&' | '|' | '\n' | '(' | ')' => {
                self.end_word();
                self.command = SimpleCommand::default();
                match c {
                    '\n' if !self.heredocs.is_empty() => self.frames.push(Frame::Heredoc {
                        line: String::new(),
                    }),
                    '(' if rest.starts_with("((") => return self.open(Frame::Arithmetic(2), "(("),
                    '(' => self.frames.push(Frame::Parentheses(None)),
                    ')' => {
                        if let Some(Frame::Parentheses(Some(interrupted))) = self.frames.pop() {
                            self.command = interrupted;
                        }
                    }
                    _ => {}
                }
            }
            _ => self.extend_word(c),
        }
        c.len_utf8()
    }

    fn open(&mut self, frame: Frame, opener: &str) -> usize {
        self.command.word.get_or_insert_default();
        self.frames.push(frame);
        opener.len()
    }

    fn extend_word(&mut self, c: char) {
        self.command.word.get_or_insert_default().push(c);
    }

    fn end_word(&mut self) {
        let command = &mut self.command;
        let Some(word) = command.word.take() else {
            return;
        };
        let is_redirection = std::mem::take(&mut command.redirecting);
        if !is_redirection && !is_assignment(&word) && !LEAD_INS.contains(&word.as_str()) {
            command.named = true;
        }
        if std::mem::take(&mut command.awaits_delimiter) {
            self.heredocs.push(word);
        }
    }
}

fn is_assignment(word: &str) -> bool {
    let name = word.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    name.len() < word.len() && name.starts_with('=')
}
