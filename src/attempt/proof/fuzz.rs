use super::exceptions::{Exception, Loss, settle};
use super::names::Titles;
use crate::model::Declaration;
use crate::test_files::TestEdits;
use crate::test_results::{TestResult, TestStatus};

/// Takes each line of the answer for the name of a test that fails, and matches the declarations.
pub fn declarations(answer: &str, edits: &TestEdits) {
    let titles = Titles::of(&edits.old);
    let mut exceptions = Exception::all_written(edits);
    for name in answer.lines() {
        let test = TestResult {
            name: name.into(),
            file: None,
            status: TestStatus::Failed,
            message: String::new(),
        };
        let written = titles.find(&test);
        exceptions.push(Exception::of_result(&test, &written, edits, Loss::Fails));
    }
    let settled = settle(&exceptions, edits, &Declaration::all_in(answer));
    let is_excused = settled.undeclared.len() < exceptions.len();
    assert!(!is_excused || answer.contains("TEST CHANGED"));
}
