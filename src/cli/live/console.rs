//! Shows a run in the terminal, as a live panel or as plain lines, and asks its questions.

use super::keyboard;
use super::keyboard::{Keyboard, Typed, read_answer};
use super::{editor, open_question};
use crate::cli::arguments::Flags;
use crate::cli::terminal::ask;
use crate::engine::{State, Step};
use crate::model::{Event, Question, Record};
use crate::run::LiveRun;
use crate::store::Run;
use crate::store::control::Instruction;
use crate::text::printable;
use crate::view::panel::Panel;
use crate::view::{self, markdown, progress, question, tell};
use console::{Style, Term, style};
use std::cell::{Cell, RefCell};
use std::io::IsTerminal;
use std::time::Duration;

/// The shortest and the longest time between two draws of the panel while a step runs.
const FASTEST: Duration = Duration::from_millis(80);
const SLOWEST: Duration = Duration::from_millis(500);

pub struct Console {
    run: Run,
    pub can_ask: bool,
    has_panel: bool,
    waits: bool,
    /// The width of each line of the panel that is on the screen.
    drawn: RefCell<Vec<usize>>,
    is_asking: Cell<bool>,
    /// The text that is held back until the panel or a question is out of the way.
    held: RefCell<String>,
}

impl Console {
    pub fn new(run: &Run, flags: &Flags) -> Self {
        let has_panel =
            std::io::stderr().is_terminal() && console::colors_enabled_stderr() && !flags.json;
        Self {
            run: run.clone(),
            can_ask: ask::is_possible(),
            has_panel,
            waits: flags.wait,
            drawn: Default::default(),
            is_asking: Default::default(),
            held: Default::default(),
        }
    }

    pub fn hear(&self, state: &State, record: &Record) {
        match &record.event {
            Event::Asked { step, question } if !self.can_ask => {
                if let Some(step) = state.find(step) {
                    self.say(&self.grounds(state, step, question));
                    self.say(&open_question::text(
                        &self.run, state, step, question, self.waits,
                    ));
                }
            }
            // The shell writes lines under the panel, so the next draw must not erase any.
            Event::Suspended => _ = self.drawn.take(),
            _ => {}
        }
        if let Some(news) = progress::describe(&self.run, state, record)
            .filter(|news| news.is_notable || !self.has_panel)
        {
            self.say(&news.text);
        }
    }

    fn say(&self, text: &str) {
        if self.has_panel || self.is_asking.get() {
            self.held.borrow_mut().push_str(text)
        } else {
            tell(text)
        }
    }

    fn grounds(&self, state: &State, step: Step, question: &Question) -> String {
        let grounds = question::background(&self.run, state, step, question);
        let grounds = markdown::for_terminal(
            &grounds,
            view::stderr_width().unwrap_or(usize::MAX),
            &Style::new().for_stderr(),
        );
        if grounds.is_empty() {
            grounds
        } else {
            format!("\n{grounds}\n")
        }
    }

    /// Draws the panel and asks the run's questions. It never returns.
    pub async fn attend<T>(&self, live: &LiveRun) -> T {
        let mut keyboard = self.can_ask.then(keyboard::open).flatten();
        if keyboard.is_none() && !self.waits {
            live.set_attended(false);
        }
        while self.has_panel || keyboard.is_some() {
            let open = live.read(|state| state.asking().next().filter(|_| state.takes_answers()));
            if let (Some(step), Some(input)) = (open, &keyboard) {
                if self.ask(live, step, input).await.is_none() {
                    keyboard = None;
                    if !self.waits {
                        live.set_attended(false);
                    }
                }
                continue;
            }
            self.draw(live);
            let is_moving = self.has_panel && live.read(|state| state.live().next().is_some());
            tokio::select! {
                () = live.changed() => tokio::time::sleep(FASTEST).await,
                () = tokio::time::sleep(SLOWEST), if is_moving => {}
            }
        }
        std::future::pending().await
    }

    fn draw(&self, live: &LiveRun) {
        let mut panel = String::new();
        if self.has_panel {
            let (rows, columns) = Term::stderr().size();
            let activities = &live.activities();
            let width = Some(usize::from(columns).saturating_sub(1));
            let height = usize::from(rows).saturating_sub(2);
            let style = Style::new().for_stderr();
            panel = live.read(|state| {
                Panel {
                    state,
                    activities,
                    width,
                    height,
                    style,
                }
                .render()
            });
        }
        self.replace_panel(&panel);
    }

    /// Erases the old panel and prints the held text and the new one in one write, against flicker.
    fn replace_panel(&self, panel: &str) {
        // If the terminal has become narrower, it has wrapped the old panel's lines.
        let columns = view::stderr_width().unwrap_or(usize::MAX).max(1);
        let drawn = self
            .drawn
            .replace(panel.lines().map(console::measure_text_width).collect());
        let erase = match drawn
            .iter()
            .map(|width| width.div_ceil(columns).max(1))
            .sum::<usize>()
        {
            0 => String::new(),
            lines => format!("\r\x1b[{lines}A\x1b[J"),
        };
        tell([erase, self.held.take(), panel.into()].concat());
    }

    /// Erases the panel, so that the report can take its place.
    pub fn close(&self) {
        let was_asking = self.is_asking.replace(false);
        tell(if was_asking { "\n" } else { "" });
        self.replace_panel("");
        if !self.has_panel {
            tell("\n");
        }
    }

    /// Asks the step's question and applies the answer. Gives `None` once the input has ended.
    async fn ask(&self, live: &LiveRun, step: Step, keyboard: &Keyboard) -> Option<()> {
        let id = live.read(|state| state[step].id().to_owned());
        let asked = live.read(|state| state[step].history.question.record);
        let question = live.read(|state| state.question(step))?;
        self.draw(live);
        self.drawn.take();
        self.is_asking.set(true);
        // What was typed before the question was shown is no answer to it.
        _ = rustix::termios::tcflush(keyboard, rustix::termios::QueueSelector::IFlush);
        tell(live.read(|state| self.grounds(state, step, &question)));
        let paths = live.read(|state| editor::paths(&self.run, state, step));
        let may_edit = paths.is_some() && keyboard::is_edit_free(&question);
        if let Some(paths) = paths {
            let how = if may_edit {
                "`edit` opens"
            } else {
                "Before you answer, you may edit"
            };
            tell(format!(
                "{}\n",
                style(format!("  {how} {paths}")).dim().for_stderr()
            ));
        }
        tell(format!(
            "{} {}\x07\n",
            style("?").yellow().bold().for_stderr(),
            style(printable(question.text.trim())).bold().for_stderr()
        ));
        let is_open = |state: &State| {
            state.asking().any(|open| open == step)
                && state[step].history.question.record == asked
                && state.process.halt.is_none()
        };
        let settled_elsewhere = async {
            while live.read(is_open) {
                live.changed().await;
            }
        };
        let typed = tokio::select! {
            typed = read_answer(keyboard, &question, may_edit) => typed.map(Some),
            () = settled_elsewhere => Some(None),
        };
        tell("\n");
        if let Some(Some(Typed::Edit)) = typed {
            editor::edit(live, step, asked).await;
        }
        self.is_asking.set(false);
        if let Some(Typed::Answer { choice, note }) = typed?
            && let Err(error) = live.apply_instruction(Instruction::Answer {
                step: id,
                choice,
                note,
                asked: Some(asked),
            })
        {
            tell(progress::warning(&format!("{error:#}")));
        }
        Some(())
    }
}
