//! Small operations on the text of users and agents.

use unicode_normalization::UnicodeNormalization;

/// Makes text safe for a terminal: escape sequences and direction overrides become visible signs.
pub fn printable(text: &str) -> String {
    let visible = |c: char| match c {
        '\n' | '\t' => c,
        '\0'..='\x1f' => {
            char::from_u32(0x2400 + u32::from(c)).unwrap_or(char::REPLACEMENT_CHARACTER)
        }
        '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
            char::REPLACEMENT_CHARACTER
        }
        _ => c,
    };
    text.replace("\r\n", "\n").chars().map(visible).collect()
}

/// Removes the codes that colour a terminal's text, and no other escape sequence.
pub fn without_colours(text: &str) -> String {
    let mut pieces = text.split('\x1b');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_parameter = |c: char| c.is_ascii_digit() || c == ';' || c == ':';
        let after_parameters = piece
            .strip_prefix('[')
            .map(|it| it.trim_start_matches(is_parameter));
        match after_parameters.and_then(|rest| rest.strip_prefix('m')) {
            Some(rest) => plain += rest,
            None => plain.extend(["\x1b", piece]),
        }
    }
    plain
}

/// Turns each CR LF, and each CR alone, into LF.
pub fn with_unix_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Gives the start of the text, on one line of at most `length` characters.
pub fn excerpt(text: &str, length: usize) -> String {
    let mut characters = text
        .split_whitespace()
        .flat_map(|word| std::iter::once(' ').chain(word.chars()))
        .skip(1);
    let mut line: String = characters.by_ref().take(length).collect();
    if characters.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// Drops the accents of Latin letters, and keeps other scripts whole.
pub fn without_accents(text: &str) -> String {
    text.nfkd()
        .filter(|c| !('\u{300}'..='\u{36f}').contains(c))
        .nfc()
        .collect()
}

/// Gives the first words of the text, in a form that fits a file name.
pub fn slug(text: &str) -> String {
    const MAX_CHARACTERS: usize = 32;
    let start = without_accents(&excerpt(text, 4 * MAX_CHARACTERS)).to_lowercase();
    let mut slug = String::new();
    for word in start
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
    {
        if slug.is_empty() {
            slug.extend(word.chars().take(MAX_CHARACTERS));
        } else if slug.chars().count() + 1 + word.chars().count() <= MAX_CHARACTERS {
            slug = format!("{slug}-{word}");
        } else {
            break;
        }
    }
    slug
}

/// Gives text such as `1 step` or `2 steps`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Lists the first few names, and says how many more there are.
pub fn some_of<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 12;
    let mut names = names.into_iter();
    let shown: Vec<String> = names
        .by_ref()
        .take(SHOWN)
        .map(|name| name.as_ref().to_owned())
        .collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Quotes a word for a command that a person is told to type.
pub fn shell_word(word: &str) -> String {
    if !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_alphanumeric() || "-_=./:@".contains(c))
    {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// Joins commands into one line for a person to type. No command's `cd` affects the next.
pub fn one_after_another(commands: &[String]) -> String {
    let is_alone = commands.len() == 1;
    let wrapped = |command: &String| {
        if command.starts_with("cd ") && !is_alone {
            format!("({command})")
        } else {
            command.clone()
        }
    };
    commands
        .iter()
        .map(wrapped)
        .collect::<Vec<_>>()
        .join(" && ")
}

pub fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.01 {
        format!("${amount:.4}")
    } else {
        format!("${amount:.2}")
    }
}

/// Words a cost that may be only partly known. It gives `None` if no agent has been asked.
pub fn cost(known: Option<f64>, is_complete: bool) -> Option<String> {
    match (known, is_complete) {
        (Some(cost), true) => Some(dollars(cost)),
        (Some(cost), false) => Some(format!("at least {}", dollars(cost))),
        (None, true) => None,
        (None, false) => Some("unknown cost".into()),
    }
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
