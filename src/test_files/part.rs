/// What a file, or a piece of one, is for if it is not code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    /// Tests, with their helpers, fixtures and snapshots.
    Tests,
    RunnerSettings,
    LinterSettings,
    /// The dependencies that only tests and tools use. Both the old and the new tests get them.
    TestDependencies,
}

impl Part {
    /// The parts that are taken back to try the old tests on the new code.
    pub(super) const OF_TESTS: [Self; 3] =
        [Self::Tests, Self::RunnerSettings, Self::LinterSettings];
}

/// A file that holds both code and other parts, in a form that only serves to compare two versions.
#[derive(Default)]
pub struct Pieces {
    pub code: String,
    pub others: Vec<(Part, String)>,
}

impl Pieces {
    pub fn text_of(&self, wanted: Part) -> String {
        let pieces = self.others.iter().filter(|(part, _)| *part == wanted);
        pieces.map(|(_, text)| text.as_str()).collect()
    }
}
