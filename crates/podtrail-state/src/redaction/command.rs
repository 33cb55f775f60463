//! Reading a command line, and a shell script within it, to tell programs and flags from their values.

use std::ops::Range;

use compact_str::CompactString;

use super::free_text::FreeText;
use super::patterns::names_credential;
use super::plain::{beside_host, is_name, is_plain};

const SHELLS: [&str; 6] = ["sh", "bash", "ash", "dash", "ksh", "zsh"];
/// The letters of a shell's own options.
const SHELL_OPTIONS: &str = "ceilouvx";
/// The other words that often stand between a shell and its script.
const SHELL_WORDS: [&str; 6] = ["--", "--login", "errexit", "nounset", "pipefail", "xtrace"];
/// What ends a command in a script.
const OPERATORS: [&str; 6] = ["&&", "||", "|", "&", ";", "\n"];
/// The words that may stand before a program in a script.
const KEYWORDS: [&str; 10] = ["!", "{", "if", "then", "elif", "else", "while", "until", "do", "exec"];
/// The clients that take a password after a flag of one letter, by a part of their name.
const PASSWORD_FLAGS: [(&str, &str); 9] = [
    ("mysql", "-p"),
    ("mariadb", "-p"),
    ("mongo", "-p"),
    ("cqlsh", "-p"),
    ("sshpass", "-p"),
    ("sqlcmd", "-P"),
    ("redis-cli", "-a"),
    ("valkey-cli", "-a"),
    ("keydb-cli", "-a"),
];

/// How far one command has been read.
#[derive(Default)]
pub(super) struct CommandLine {
    /// Whether the next word is the program.
    pub(super) at_program: bool,
    /// The last word, if it was a flag without a value.
    flag: CompactString,
    /// The program's flag among [`PASSWORD_FLAGS`].
    password_flag: Option<&'static str>,
    /// Some while the options of a shell are read, and true once `-c` has been among them.
    shell_runs_script: Option<bool>,
}

impl CommandLine {
    /// Reads the next item of `command` or `args`.
    pub(super) fn item(&mut self, text: &mut FreeText<'_>) {
        let item = text.text;
        let is_option = |letters: &&str| letters.len() <= 6 && letters.chars().all(|it| SHELL_OPTIONS.contains(it));
        match (self.shell_runs_script.take(), item.strip_prefix('-').filter(is_option)) {
            (Some(runs), Some(letters)) => self.shell_runs_script = Some(runs || letters.contains('c')),
            (Some(runs), None) if SHELL_WORDS.contains(&item) => self.shell_runs_script = Some(runs),
            (Some(true), None) => script(text),
            _ => {
                self.word(text, text.whole());
                self.shell_runs_script = (is_shell(item) && text.hidden.is_empty()).then_some(false);
            }
        }
        text.show_command_texts();
    }

    fn word(&mut self, text: &mut FreeText<'_>, place: Range<usize>) {
        let (word, flag) = (&text.text[place.clone()], &*std::mem::take(&mut self.flag));
        let is_login = self.password_flag == Some(flag) || (matches!(flag, "-u" | "--user") && word.contains(':'));
        // `--use-token` is a switch, but `--password` takes the next word even if that looks like a flag.
        let is_flag = word.starts_with("--") && !is_login && !flag.contains("pass") && flag != "--masterauth";
        if !is_flag && text.credential(if is_login { "password" } else { flag }, place.clone()) {
            // If it was a flag after all, its own value may come next.
            self.flag = if word.starts_with("--") { word } else { "" }.into();
            return;
        }
        if word.starts_with('-') && !word[1..].starts_with(|next: char| next.is_ascii_digit()) {
            return self.flag(text, place);
        }
        // A client can also follow a program that runs it, such as `timeout`.
        let is_client = |name: &str| if self.at_program { word.contains(name) } else { word.ends_with(name) };
        let client = PASSWORD_FLAGS.iter().find(|(name, _)| is_client(name)).filter(|_| is_name(word));
        self.password_flag = client.map(|(_, flag)| *flag).or(self.password_flag);
        if (self.at_program || is_shell(word)) && is_name(word) {
            self.at_program = false;
        } else {
            // A shell's variables come before its program.
            self.at_program &= split_key(word).is_some();
            argument(text, flag, place);
        }
    }

    fn flag(&mut self, text: &mut FreeText<'_>, place: Range<usize>) {
        let word = &text.text[place.clone()];
        let after = |length: usize| place.start + length..place.end;
        let name = &word[..word.find(['=', ' ']).unwrap_or(word.len())];
        let letter = &word[..word.ceil_char_boundary(2)];
        let has_value = name.len() < word.len();
        let whole = text.text;
        let value = || unquoted(whole, after(name.len() + 1));
        // With one dash and no `=`, a long name cannot be told from a letter with its value attached.
        let is_long = word.starts_with("--") || (split_key(word).is_some() && is_long_name(name, &whole[value()]));
        self.at_program = false;
        if self.password_flag == Some(letter) {
            text.credential("password", after(2));
        } else if (is_long || name == letter || text.redaction.keeps(name)) && is_name(name) {
            if has_value {
                argument(text, name, value());
            }
        } else if !text.redaction.keeps(letter) {
            text.hide(Some(letter), after(letter.len()));
        }
        if !has_value {
            self.flag = word.into();
        }
    }
}

/// Whether `-NAME=VALUE` is a long flag with one dash, as Go and Java have them. Otherwise it may be a letter and a
/// password that has an `=` in it.
fn is_long_name(name: &str, value: &str) -> bool {
    let is_lower_case = !name.bytes().any(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit());
    let has_words = is_lower_case && name[1..].contains(['.', '-', '_']);
    let shows_value = !names_credential(name) && (is_plain(value) || beside_host(value).is_some());
    name.starts_with("-D") || has_words || (shows_value && (is_lower_case || !name.starts_with("-p")))
}

fn is_shell(word: &str) -> bool {
    SHELLS.contains(&word.rsplit('/').next().unwrap_or(word))
}

/// The key of `KEY=VALUE`. The padding of base64 is not taken for one.
fn split_key(word: &str) -> Option<&str> {
    let (key, value) = word.split_once('=')?;
    (is_name(key) && !value.is_empty() && !value.starts_with('=')).then_some(key)
}

/// Reads a flag's value or a word of its own, either of which may be `KEY=VALUE`.
fn argument(text: &mut FreeText<'_>, flag: &str, place: Range<usize>) {
    if text.credential(flag, place.clone()) {
        return;
    }
    let Some(key) = split_key(&text.text[place.clone()]) else { return text.value(flag, place) };
    let value = unquoted(text.text, place.start + key.len() + 1..place.end);
    if !text.credential(key, value.clone()) && !text.redaction.keeps(flag) {
        text.value(key, value);
    }
}

/// What is within the quotes, if one pair encloses all of `place`. In single quotes a `$` starts no variable, so such
/// a word keeps them, and is not taken for one.
fn unquoted(text: &str, place: Range<usize>) -> Range<usize> {
    let word = &text[place.clone()];
    let encloses = |quote: char, forbidden: &[char]| {
        word.strip_prefix(quote).and_then(|rest| rest.strip_suffix(quote)).is_some_and(|it| !it.contains(forbidden))
    };
    if encloses('"', &['"']) || encloses('\'', &['\'', '$']) { place.start + 1..place.end - 1 } else { place }
}

/// Reads a shell script as a series of command lines.
fn script(text: &mut FreeText<'_>) {
    let script = text.text;
    text.is_script = true;
    let new_line = || CommandLine { at_program: true, ..CommandLine::default() };
    let (mut line, mut start) = (new_line(), 0);
    while start < script.len() {
        let rest = &script[start..];
        let length = word_length(rest);
        let word = &rest[..length];
        // What follows these is not read as commands by the shell, or is quoted by other rules.
        let opens_braces = word.rfind("${") > word.rfind('}');
        if word == "case" || opens_braces || ["<<", "$'", ";#"].iter().any(|start| word.contains(start)) {
            return text.value("", start..script.len());
        }
        let is_keyword = OPERATORS.contains(&word) || (line.at_program && KEYWORDS.contains(&word));
        let bare = word.strip_suffix(';').filter(|bare| !bare.ends_with('\\')).unwrap_or(word);
        if !is_keyword && !word.trim_start_matches('\\').trim().is_empty() {
            line.word(text, unquoted(script, start..start + bare.len()));
        }
        if is_keyword || bare.len() < length {
            line = new_line();
        }
        start += length;
    }
}

/// How long the first word of a script is. A comment is one word, and so are a space and a line break. Quotes and
/// parentheses hold a word together, so that nothing within them is taken for a program.
fn word_length(script: &str) -> usize {
    match script.as_bytes() {
        [b'#', ..] => return script.find('\n').unwrap_or(script.len()),
        [b'\\', b'\n', ..] => return 2,
        [b'\\', b'\r', b'\n', ..] => return 3,
        _ => {}
    }
    let (mut quote, mut depth, mut is_escaped) = (None, 0_usize, false);
    for (at, byte) in script.bytes().enumerate() {
        match (byte, quote) {
            _ if std::mem::take(&mut is_escaped) => {}
            (_, Some(open)) if byte == open => quote = None,
            (_, Some(b'\'')) => {}
            (b'\\', _) => is_escaped = true,
            (b'(', _) => depth += 1,
            (b')', _) => depth = depth.saturating_sub(1),
            (b'"' | b'\'' | b'`', None) => quote = Some(byte),
            (_, None) if depth == 0 && byte.is_ascii_whitespace() => return at.max(1),
            _ => {}
        }
    }
    script.len()
}
