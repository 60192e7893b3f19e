//! Splits a shell script into its simple commands. It expands nothing.

pub struct Simple {
    pub text: String,
    /// Whether it is outside any pipe, `||`, subshell or background job.
    pub stands_alone: bool,
}

pub fn split(script: &str) -> Vec<Simple> {
    let mut commands = Vec::new();
    let (mut text, mut stands_alone) = (String::new(), true);
    let (mut quote, mut depth) = (None, 0_usize);
    let mut chars = script.chars().chain(['\n']).peekable();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (None | Some('"'), '\\') => match chars.next() {
                Some('\n') | None => text.push(' '),
                Some(next) => text.extend([c, next]),
            },
            (Some(open), _) => {
                quote = (c != open).then_some(open);
                text.push(c);
            }
            (None, '"' | '\'') => {
                quote = Some(c);
                text.push(c);
            }
            (None, '#') if text.is_empty() || text.ends_with([' ', '\t']) => {
                while chars.next_if(|next| *next != '\n').is_some() {}
            }
            (None, '&') if text.ends_with('>') => text.push(c),
            (None, '\n' | ';' | '&' | '|' | '(' | ')' | '`') => {
                let is_sequence =
                    matches!(c, '\n' | ';') || (c == '&' && chars.next_if_eq(&'&').is_some());
                if !text.trim().is_empty() {
                    commands.push(Simple {
                        text: text.trim().into(),
                        stands_alone: stands_alone && is_sequence && depth == 0,
                    });
                    stands_alone = true;
                }
                stands_alone &= is_sequence;
                depth = (depth + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
                text.clear();
            }
            (None, _) => text.push(c),
        }
    }
    // A quote that stays open must not hide the commands after it.
    commands.extend(text.lines().map(|line| Simple {
        text: line.trim().into(),
        stands_alone: false,
    }));
    commands
}

pub fn words(command: &str) -> Vec<String> {
    shlex::split(command).unwrap_or_else(|| command.split_whitespace().map(Into::into).collect())
}

pub fn is_assignment(word: &str) -> bool {
    let name = word.split_once('=').map_or("", |(name, _)| name);
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Gives the path from the project's root that `cd to` leads to from `from`. It gives `None` for
/// one that leaves the project, or that only a shell could work out.
pub fn path_after(from: &str, to: &str) -> Option<String> {
    if to == "-" || to.starts_with(['/', '~']) || to.contains(['$', '*', '\\', '\n']) {
        return None;
    }
    let mut parts = Vec::new();
    for part in from.split('/').chain(to.split('/')) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            part => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

/// Whether a name such as `test:e2e` or `buildAndDeploy` has one of the words in `list`.
pub fn has_word(name: &str, list: &str) -> bool {
    let mut spaced = String::new();
    for c in name.chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
    }
    let spaced = spaced.to_lowercase();
    spaced.split(' ').any(|word| is_among(word, list))
}

/// Whether `word` is in a list that spaces divide.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}
