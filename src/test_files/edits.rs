//! What a change has done to each test that is written in the files which it touches.

use super::outline::{Block, Outline};
use super::part::Part;
use crate::model::Change;
use std::collections::{HashMap, HashSet};

/// Looking for a test that was renamed and extended compares pairs, so it stops at this many.
const MOST_PAIRS: usize = 100_000;

const IMPORT_WORDS: [&str; 8] = [
    "as", "const", "from", "import", "let", "require", "use", "var",
];

/// The part of a changed file that belongs to the tests.
pub struct TestText<'a> {
    pub change: &'a Change,
    pub part: Part,
    /// The text before and after. It is `None` if flow cannot read tests in it.
    pub texts: Option<[String; 2]>,
    pub is_inline: bool,
    pub needs_new_code: bool,
}

#[derive(Debug, Default)]
pub struct TestEdits {
    pub files: Vec<EditedFile>,
    pub old: Vec<OldTest>,
    /// The tests that are new or changed.
    pub new: Vec<NewTest>,
    /// Whether an earlier test is now in another file, class or suite, where a runner may not look.
    pub has_regrouped_tests: bool,
    pub(super) has_only_moved_inline_tests: bool,
}

#[derive(Debug)]
pub struct EditedFile {
    pub path: String,
    pub part: Part,
    pub is_new: bool,
    /// Whether it is gone, and no new file has its content.
    pub is_removed: bool,
    /// Whether it is as before except for new tests, so that the earlier ones run as they were written.
    pub only_adds_tests: bool,
    /// Whether it is as before except for imports that none of its tests uses.
    pub only_adds_imports: bool,
    /// Whether something has changed that any test may use, such as a helper or a snapshot.
    pub has_shared_change: bool,
    /// Whether it skips more than before, outside of any one test.
    pub skips_more: bool,
}

#[derive(Debug)]
pub struct OldTest {
    pub file: String,
    pub title: String,
    pub fate: Fate,
    pub was_skipped: bool,
    pub is_newly_skipped: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    /// It is written as before, in this file or in another.
    Same,
    /// It has all its lines, under this title.
    Renamed(String),
    Changed,
    Removed,
}

#[derive(Debug)]
pub struct NewTest {
    pub file: String,
    pub title: String,
    /// Whether it is no earlier test that has changed.
    pub is_added: bool,
    pub is_skipped: bool,
    /// Whether it lies in new code that it uses, so that it cannot even be built without that.
    pub needs_new_code: bool,
}

/// A block, and the position of its file.
type Placed<'a> = (usize, &'a Block);

impl TestEdits {
    pub(super) fn of(texts: Vec<TestText>) -> Self {
        let outline = |file: &TestText| {
            let [old, new] = file.texts.as_ref()?;
            let path = &file.change.path;
            Some([Outline::of(path, old)?, Outline::of(path, new)?])
        };
        let outlines: Vec<Option<[Outline; 2]>> = texts.iter().map(outline).collect();
        let blocks = |version: usize| -> Vec<Placed> {
            let files = outlines.iter().enumerate();
            let files = files.filter_map(|(file, both)| Some((file, &both.as_ref()?[version])));
            files
                .flat_map(|(file, it)| it.blocks.iter().map(move |block| (file, block)))
                .collect()
        };
        let (old, new) = (blocks(0), blocks(1));
        let successors = successors(&old, &new);

        let mut edits = Self::default();
        let mut unchanged = HashSet::new();
        let mut disturbed_files = HashSet::new();
        let (mut has_inline_move, mut has_inline_loss) = (false, false);
        for (&(file, block), successor) in old.iter().zip(successors.iter().copied()) {
            let placed = successor.map(|position| new[position]);
            let fate = match placed {
                None => Fate::Removed,
                Some((_, now)) if now.title != block.title => Fate::Renamed(now.title.clone()),
                Some((_, now)) if now.exact == block.exact => Fate::Same,
                Some(_) => Fate::Changed,
            };
            let is_as_written = placed.is_some_and(|(_, now)| now.exact == block.exact);
            unchanged.extend(successor.filter(|_| is_as_written));
            let has_moved = placed.is_some_and(|(now_in, _)| now_in != file);
            let is_regrouped = has_moved || placed.is_some_and(|(_, now)| now.group != block.group);
            edits.has_regrouped_tests |= is_regrouped;
            if fate != Fate::Same || is_regrouped {
                disturbed_files.insert(file);
            }
            has_inline_move |= texts[file].is_inline && has_moved;
            has_inline_loss |= texts[file].is_inline && !is_as_written;
            edits.old.push(OldTest {
                file: texts[file].change.path.clone(),
                title: block.title.clone(),
                fate,
                was_skipped: block.skips > 0,
                is_newly_skipped: placed.is_some_and(|(_, now)| now.skips > block.skips),
            });
        }
        let has_predecessor: HashSet<usize> = successors.into_iter().flatten().collect();
        let old_titles: HashSet<_> = old.iter().map(|(file, it)| (*file, &it.title)).collect();
        for (position, &(file, block)) in new.iter().enumerate() {
            if unchanged.contains(&position) {
                continue;
            }
            // A second test of one name may hide the first, and one that skips may skip the others.
            if old_titles.contains(&(file, &block.title)) || block.skips > 0 {
                disturbed_files.insert(file);
            }
            edits.new.push(NewTest {
                file: texts[file].change.path.clone(),
                title: block.title.clone(),
                is_added: !has_predecessor.contains(&position),
                is_skipped: block.skips > 0,
                needs_new_code: texts[file].needs_new_code,
            });
        }

        let inline = texts
            .iter()
            .zip(&outlines)
            .filter(|(text, _)| text.is_inline);
        let inline: Vec<&[Outline; 2]> = inline.filter_map(|(_, both)| both.as_ref()).collect();
        let shared = |version: usize| inline.iter().flat_map(move |both| &both[version].shared);
        edits.has_only_moved_inline_tests = has_inline_move
            && !has_inline_loss
            && shared(0).collect::<HashSet<_>>() == shared(1).collect();

        let added = texts.iter().filter(|text| text.change.before.is_none());
        let added: HashSet<&str> = added
            .flat_map(|it| &it.change.after)
            .map(|it| it.id.as_str())
            .collect();
        for (position, (text, outlines)) in texts.iter().zip(&outlines).enumerate() {
            let mut file = EditedFile::of(text, outlines.as_ref());
            file.only_adds_tests &= !disturbed_files.contains(&position);
            file.is_removed &= !text
                .change
                .versions()
                .any(|it| added.contains(it.id.as_str()));
            edits.files.push(file);
        }
        edits
    }

    /// How many tests have been added that should run.
    pub fn added_count(&self) -> usize {
        self.new
            .iter()
            .filter(|it| it.is_added && !it.is_skipped)
            .count()
    }

    /// The files in which the change has done more than add tests and what those need.
    pub fn altered_files(&self) -> impl Iterator<Item = &EditedFile> {
        let is_added = |file: &EditedFile| file.is_new && file.part == Part::Tests;
        self.files
            .iter()
            .filter(move |file| !file.only_adds_tests && !is_added(file))
    }
}

impl EditedFile {
    fn of(text: &TestText, outlines: Option<&[Outline; 2]>) -> Self {
        let is_removed = text.change.after.is_none();
        let has_shared_change = outlines.is_none_or(|[old, new]| old.shared != new.shared);
        let (mut only_adds_tests, mut only_adds_imports) = (false, false);
        if let (Some([old, new]), Some([old_text, _])) = (outlines, &text.texts)
            && !has_shared_change
            && !is_removed
        {
            only_adds_tests = keeps_imports(old, new, old_text);
            let is_same = |(old, new): (&Block, &Block)| old.lines == new.lines;
            only_adds_imports = new.blocks.len() == old.blocks.len()
                && old.blocks.iter().zip(&new.blocks).all(is_same)
                && has_only_idle_imports_more(old, new);
        }
        Self {
            path: text.change.path.clone(),
            part: text.part,
            is_new: text.change.before.is_none(),
            is_removed,
            only_adds_tests,
            only_adds_imports,
            has_shared_change,
            skips_more: text.change.before.is_some()
                && outlines.is_some_and(|[old, new]| new.skips > old.skips),
        }
    }
}

fn import_words(outline: &Outline) -> HashMap<&str, usize> {
    let mut counts = HashMap::new();
    for import in &outline.imports {
        for word in words(import).chain(import.matches('*')) {
            *counts.entry(word).or_default() += 1;
        }
    }
    counts
}

/// Whether every import is still there, and no new one can change what an earlier test means.
fn keeps_imports(old: &Outline, new: &Outline, old_text: &str) -> bool {
    let (before, after) = (import_words(old), import_words(new));
    let known: HashSet<&str> = words(old_text).chain(["*"]).collect();
    let is_harmless = |word: &&str| {
        before.get(word) == after.get(word) || IMPORT_WORDS.contains(word) || !known.contains(word)
    };
    // An import that no new test needs is there for its effects.
    if new.blocks.len() <= old.blocks.len() {
        return before == after;
    }
    old_text.is_empty() || before.keys().chain(after.keys()).all(is_harmless)
}

/// Whether every import is still there, and the rest of the file uses nothing that the new ones bring.
fn has_only_idle_imports_more(old: &Outline, new: &Outline) -> bool {
    let before = import_words(old);
    let lines = new.blocks.iter().flat_map(|block| &block.lines);
    let used: HashSet<&str> = lines.chain(&new.shared).flat_map(|it| words(it)).collect();
    let is_idle = |word: &str| {
        before.contains_key(word) || IMPORT_WORDS.contains(&word) || !used.contains(word)
    };
    // In a path such as `crate::cart::fee`, only the last name is brought in.
    let pieces = new
        .imports
        .iter()
        .flat_map(|it| it.split([' ', ',', '{', '\n']));
    let mut brought = pieces
        .filter(|it| !it.ends_with("::"))
        .filter_map(|it| words(it).last());
    let is_kept = |import: &String| {
        let has_all = |now: &String| words(import).all(|word| words(now).any(|it| it == word));
        new.imports.contains(import) || new.imports.iter().any(has_all)
    };
    old.imports.iter().all(is_kept) && brought.all(is_idle)
}

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty())
}

/// Finds for each old block the position of the new one that it has become. The closest likeness is
/// tried first, and no new block stands for two old ones.
fn successors(old: &[Placed], new: &[Placed]) -> Vec<Option<usize>> {
    type Likeness = for<'a> fn(Placed<'a>) -> (Option<usize>, &'a str, &'a [String]);
    let likenesses: [Likeness; 4] = [
        |(file, block)| (Some(file), &block.title, &block.lines),
        |(_, block)| (None, &block.title, &block.lines),
        |(file, block)| (Some(file), &block.title, &[]),
        |(_, block)| (None, "", &block.lines),
    ];
    let mut found = vec![None; old.len()];
    let mut is_taken = vec![false; new.len()];
    for likeness in likenesses {
        let mut free: HashMap<_, Vec<usize>> = HashMap::new();
        for position in (0..new.len()).rev().filter(|&position| !is_taken[position]) {
            free.entry(likeness(new[position]))
                .or_default()
                .push(position);
        }
        for (&block, successor) in old.iter().zip(&mut found).filter(|(_, it)| it.is_none()) {
            *successor = free.get_mut(&likeness(block)).and_then(Vec::pop);
            successor
                .iter()
                .for_each(|&position| is_taken[position] = true);
        }
    }

    let mut free: Vec<usize> = (0..new.len())
        .filter(|&position| !is_taken[position])
        .collect();
    let lost = old.iter().zip(&mut found).filter(|(_, it)| it.is_none());
    for (&(_, block), successor) in lost.take(MOST_PAIRS / (free.len() + 1)) {
        let is_successor = |&position: &usize| {
            let now = new[position].1;
            let mut lines = now.lines.iter();
            now.title == block.title || block.lines.iter().all(|line| lines.any(|it| it == line))
        };
        *successor = free.iter().position(is_successor).map(|at| free.remove(at));
    }
    found
}
