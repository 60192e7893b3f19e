use crate::document::{Diagnostics, Read, Value, table};
use crate::model::{Keyword, Pick, Problem};
use serde_json::{Value as Json, json};

table! {
    PickJudge {
        /// What makes an entry the best.
        judge: String,
        /// The judge's role.
        role: String,
    }
}

/// The value of `pick`: a word, or a table with `judge`.
#[derive(Clone, Debug)]
pub struct PickKeys {
    pub pick: Pick,
    pub judge: Option<PickJudge>,
}

impl Keyword for Pick {
    const WHAT: &str = "`pick` value";
    const WORDS: &[(&str, Self)] = &[
        ("first", Self::First),
        ("smallest", Self::Smallest),
        ("ask", Self::Ask),
    ];
}

impl Read for PickKeys {
    fn read(value: &Value, diagnostics: &mut Diagnostics) -> Option<Self> {
        if value.table().is_none() && value.as_str() != Some("judge") {
            return Pick::read(value, diagnostics).map(|pick| Self { pick, judge: None });
        }
        let keys = value
            .table()
            .and_then(|_| PickJudge::read(value, diagnostics));
        let has_standard =
            |keys: &PickJudge| keys.judge.get().is_some_and(|text| !text.trim().is_empty());
        if !keys
            .as_ref()
            .is_some_and(|keys| has_standard(keys) || keys.has_unknown_key)
        {
            let problem = Problem::new("`pick` does not say what a judge is to go by");
            let help =
                "write it as in `pick = { judge = \"The smallest change that does the task\" }`";
            diagnostics.error(&value.span, problem.help(help));
        }
        Some(Self {
            pick: Pick::Judge,
            judge: keys,
        })
    }

    fn schema() -> Json {
        json!({ "anyOf": [Pick::schema(), PickJudge::schema()] })
    }
}
