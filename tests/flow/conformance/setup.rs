use super::homes::{Home, Trust};
use crate::support::model::Model;
use crate::support::{Agent, Sandbox};

/// The program that a case runs, and what it finds around it.
#[derive(Clone, Copy)]
pub enum Setup {
    /// No settings but those that lead to the model, and flow's own choice of place.
    Clean(Agent),
    LivedIn(&'static Home, Place),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    InPlace,
    Worktree,
}

impl Setup {
    pub fn agent(self) -> Agent {
        match self {
            Self::Clean(agent) => agent,
            Self::LivedIn(home, _) => home.agent,
        }
    }

    pub fn home(self) -> &'static Home {
        match self {
            Self::Clean(_) => panic!("this case needs a lived-in home"),
            Self::LivedIn(home, _) => home,
        }
    }

    pub fn is_in_place(self) -> bool {
        matches!(self, Self::LivedIn(_, Place::InPlace))
    }

    /// A repo whose playbook `job` has the step `work`, with `keys` added to it.
    pub fn work(self, keys: &str) -> (Model, Sandbox) {
        let model = Model::start();
        let sandbox = self.work_at(&model.url(), Trust::Checkout, keys);
        (model, sandbox)
    }

    /// `url` is the model's.
    pub fn work_at(self, url: &str, trust: Trust, keys: &str) -> Sandbox {
        let step = "[steps.work]\nrole = 'worker'\nmodel = 'sonnet'\nprompt = 'Go'";
        let sandbox = Sandbox::new()
            .real(self.agent(), url)
            .job(&format!("{step}\n{keys}"));
        let Self::LivedIn(home, place) = self else {
            return sandbox.git();
        };
        let isolation = match place {
            Place::InPlace => "never",
            Place::Worktree => "always",
        };
        let config = format!("workspace = {{ isolation = '{isolation}', copy = ['.env'] }}");
        home.move_into(sandbox.config(&config), trust).git()
    }
}
