//! The last column: a `command` provider, which flow can hold to nothing while it works.

use super::table::column;
use crate::support::Sandbox;
use indoc::indoc;

#[test]
fn the_column_of_a_command_is_true() {
    let agent = indoc! {r#"
        echo "$FLOW_MODEL" > $SANDBOX/model
        case $FLOW_STEP.$FLOW_ATTEMPT in
          look.1) for turn in 1 2 3; do touch written && echo $turn >> $SANDBOX/turns; done; rm written ;;
          work.1) touch stray && touch $SANDBOX/strayed ;;
        esac
        echo "The answer of $FLOW_STEP"
    "#};
    let job = indoc! {"
        steps.look = { role = 'reader', prompt = 'Look', max_turns = 1, swarm = true }
        steps.work = { role = 'worker', prompt = 'Go', continues = 'look', edit = 'src', model = 'opus' }
    "};
    let sandbox = Sandbox::new().agent(agent).job(job).git();
    let outcome = sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.steps(), "look:done work:done×2");

    let status = sandbox.status();
    let turns = sandbox.read("../turns").lines().count();
    let journal = sandbox.read(sandbox.run_dir().join("journal.jsonl"));
    let has_conversation = journal.contains(r#""session":{"#);
    let yes_if = |holds: bool| if holds { "yes" } else { "no" };
    let cells = column("a `command`");
    assert!(!cells.is_empty());
    for (row, cell) in cells {
        let seen = match row.as_str() {
            "A role without `edit` has no way to edit but a shell"
            | "A role without `shell` has none" => yes_if(turns == 0),
            "An edit out of scope is refused before it is made" => {
                yes_if(!sandbox.exists("../strayed"))
            }
            "`max_turns`" => yes_if(turns <= 1),
            "Rework in the same conversation" | "`continues` and `--team`" => {
                yes_if(has_conversation)
            }
            "Team tools" => yes_if(!outcome.stderr.contains("has no team tools")),
            "Model tiers with no `models`" if sandbox.read("../model") == "opus\n" => "passed on",
            "Tokens" => yes_if(status["input_tokens"].as_u64() > Some(0)),
            "Cost" => yes_if(status["cost"].is_number()),
            _ => "not checked here",
        };
        assert_eq!(cell, seen, "{row}");
    }
}
