//! The repo's template, and the markers around a run's part.

use super::{PLAYBOOK, project};
use indoc::indoc;

#[test]
fn the_writer_fills_in_the_template_and_an_earlier_releases_part_is_replaced() {
    let agent = indoc! {"
        echo more >> notes
        [ ! -e $SANDBOX/terse ] || exit 0
        cat <<'END'
        ````pull-request
        <!-- Describe -->
        Proven: it works
        ## Why <!-- Say why -->
        ```
        /usr/bin/notes
        ```
        - [x] This is a bug fix
        - [x] I have added tests
        - [x] I have signed the CLA
        - [x] Tests pa<!-- -->ss
        - [x] Passes all tests
        - [x] I have added
          tests

        <!-- Unclosed
        ````
        END"};
    let prompt = "{{ task }}{% include \"common/ask-for-message.md\" %}";
    let playbook = PLAYBOOK.replace("{{ task }}", prompt);
    let sandbox = project()
        .agent(agent)
        .job(&format!(
            "pull_request = 'Evidence'\n{playbook}output = 'work.md'"
        ))
        .file(
            ".github/PULL_REQUEST_TEMPLATE.md",
            "\u{feff}## Why <!-- Say why -->\r## How\r\n",
        )
        .forge("");
    sandbox.run(&["run", "job", "Add a note", "--pr"]).code(0);
    assert!(
        sandbox
            .read("../work.1.brief")
            .contains("    ## Why <!-- Say why -->\n    ## How\n")
    );
    let body = || sandbox.pull_requests("project").remove(0).body;
    let first = body();
    let filled = "## Why \n```\n/usr/bin/notes\n```\n- [x] This is a bug fix\n\
        - [ ] I have added tests\n- [ ] I have signed the CLA\n- [ ] Tests pass\n\
        - [ ] Passes all tests\n- [ ] I have added\n  tests\n\n&lt;!-- Unclosed\n\n---\n\nEvidence";
    assert!(first.contains(")\nUnproven: "), "{first}");
    assert!(first.contains(filled) && !first.contains("<!--"), "{first}");

    let id = sandbox.status()["id"].as_str().unwrap().to_owned();
    let earlier = format!("<!-- flow {id} -->\nOld\n\n<!-- /flow -->");
    sandbox.write("../forge/project/71/body", earlier);
    // An answer that lacks the block leaves the earlier one in force.
    sandbox.write("../terse", "");
    sandbox.run(&["resume", "--from", "work"]).code(0);
    assert_eq!(body(), first);
}
