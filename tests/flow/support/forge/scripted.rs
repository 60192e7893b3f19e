//! A bare repo, and `[forge]` commands that keep their records as files in `../forge/`.

use crate::support::Sandbox;
use indoc::indoc;
use serde_json::Value;

const CONFIG: &str = indoc! {r#"
    [forge]
    issue = 'cat "$SANDBOX/forge/issue-$FLOW_NUMBER"'
    review = 'cat "$SANDBOX/forge/review-$FLOW_NUMBER"'
    pull_request = 'forge-pull-request'
"#};

/// It opens a second pull request for a branch if it is asked to. `../forge/before-ACTION` and
/// `../forge/after-ACTION` are hooks. A link is made in one step, so a kill leaves no half of one.
const PULL_REQUEST: &str = indoc! {r#"
    set -e
    repo=$(basename "$PWD")
    mkdir -p "$SANDBOX/forge/$repo"
    cd "$SANDBOX/forge/$repo"
    [ ! -e ../before-$FLOW_ACTION ] || . ../before-$FLOW_ACTION
    show() {
      tab=$(printf '\t')
      body=$(sed -e 's/[\\"]/\\&/g' -e "s/$tab/"'\\t/g' $1/body | awk '{ printf "%s%s", sep, $0; sep = "\\n" }')
      printf '{"number": %s, "url": "https://forge.test/%s/pulls/%s", "body": "%s"}\n' $1 $repo $1 "$body"
    }
    case $FLOW_ACTION in
      find) for number in $(ls); do [ "$(cat $number/branch)" != "$FLOW_BRANCH" ] || show $number; done ;;
      open)
        new=$(mktemp -d "$SANDBOX/forge/new.XXXXXX")
        printf %s "$FLOW_BRANCH" > $new/branch
        printf %s "$FLOW_BASE" > $new/base
        printf %s "$FLOW_TITLE" > $new/title
        printf %s "$FLOW_BODY" > $new/body
        number=71
        until ln -sn $new $number 2> /dev/null; do number=$((number + 1)); done
        show $number ;;
      update) printf %s "$FLOW_BODY" > $FLOW_NUMBER/next; mv $FLOW_NUMBER/next $FLOW_NUMBER/body ;;
    esac
    [ ! -e ../after-$FLOW_ACTION ] || . ../after-$FLOW_ACTION
"#};

#[derive(Debug)]
pub struct PullRequest {
    pub branch: String,
    pub base: String,
    pub title: String,
    pub body: String,
}

impl Sandbox {
    /// Commits the files so far, and pushes them to a new `../origin.git`.
    pub fn origin(self) -> Self {
        let sandbox = self.git();
        sandbox.sh("git init -q --bare ../origin.git
            git remote add origin $SANDBOX/origin.git
            git push -qu origin main");
        sandbox
    }

    /// The same, with a scripted forge. `config` is the rest of the project's configuration.
    pub fn forge(self, config: &str) -> Self {
        self.config(&format!("{config}\n{CONFIG}"))
            .script("../bin/forge-pull-request", PULL_REQUEST)
            .origin()
    }

    /// `name` is such as `issue-4` or `review-7`.
    pub fn put_on_forge(&self, name: &str, json: Value) {
        self.write(format!("../forge/{name}"), json.to_string());
    }

    /// Those of the repo in the folder of that name, from number 71 on.
    pub fn pull_requests(&self, repo: &str) -> Vec<PullRequest> {
        let folders = (71..).map(|number| format!("../forge/{repo}/{number}"));
        let read = |folder: String| PullRequest {
            branch: self.read(format!("{folder}/branch")),
            base: self.read(format!("{folder}/base")),
            title: self.read(format!("{folder}/title")),
            body: self.read(format!("{folder}/body")),
        };
        folders
            .take_while(|folder| self.exists(folder))
            .map(read)
            .collect()
    }
}
