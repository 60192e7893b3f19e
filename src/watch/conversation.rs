//! The part of the decision that reads people's commands and posts notes.

use super::action::Action;
use super::decide::Decision;
use super::notes;
use super::ticket::Job;
use crate::forge::{Note, Place, Said, SlashCommand};
use crate::model::choice;
use jiff::Timestamp;

impl<'a> Decision<'a> {
    /// Posts one of the run's questions at a time, so that an answer can only mean that one.
    pub(super) fn ask(&mut self, job: &Job) {
        let Some(run) = &job.run else { return };
        let place = job
            .follow_up
            .as_ref()
            .map_or(Place::Issue(self.number), |it| Place::Pull(it.pull));
        let mut questions = run.questions.iter();
        let posted = questions.find(|it| self.find(place, &notes::question(job, it).key).is_some());
        let Some(question) = posted.or(run.questions.first()) else {
            return;
        };
        if let Some((command, choice, note)) =
            self.answer_to(place, notes::question(job, question), &question.choices)
        {
            let (run, step, asked) = (run.id.clone(), question.step.clone(), question.asked);
            self.act(Action::Answer {
                run,
                step,
                asked,
                choice,
                note,
                command,
            });
        }
    }

    /// Posts a question once. Gives the id, the choice and the note of the first answer after it.
    pub(super) fn answer_to(
        &mut self,
        place: Place,
        question: Note,
        choices: &[String],
    ) -> Option<(String, String, Option<String>)> {
        let commands = self.commands_after(place, &question.key);
        for command in &commands {
            let made = choices
                .iter()
                .filter_map(|it| Some((it, command.note_after(it)?)));
            let made = made.filter(|(it, note)| *it != choice::ANSWER || !note.is_empty());
            if let Some((choice, note)) = made.max_by_key(|(it, _)| it.len()) {
                return Some((
                    command.id.clone(),
                    choice.clone(),
                    (!note.is_empty()).then(|| note.into()),
                ));
            }
        }
        let note = match commands.last() {
            Some(command) => notes::correction(&question, &command.id),
            None => question,
        };
        self.post(place, note);
        None
    }

    pub(super) fn update_status(&mut self) {
        let Some(note) = notes::status(self.ticket) else {
            return;
        };
        let place = Place::Issue(self.number);
        match self.find(place, &note.key) {
            Some(Said::Note { id, version, .. }) if *version != note.version() => {
                self.act(Action::Post {
                    place,
                    note,
                    former: Some(id.clone()),
                });
            }
            None if self.seen.issue.label.is_some() => self.post(place, note),
            _ => {}
        }
    }

    /// Posts a note, unless the forge has it or it is about to be posted.
    pub(super) fn post(&mut self, place: Place, note: Note) {
        let is_same = |(_, action): &(u64, Action)| matches!(action, Action::Post { place: at, note: it, .. } if *at == place && it.key == note.key);
        let is_seen = matches!(place, Place::Issue(_)) || self.pull.is_some();
        if is_seen && self.find(place, &note.key).is_none() && !self.actions.iter().any(is_same) {
            self.act(Action::Post {
                place,
                note,
                former: None,
            });
        }
    }

    pub(super) fn is_new(&self, command: &SlashCommand, choice: &str) -> bool {
        command.note_after(choice).is_some() && !self.ticket.heeded.contains(&command.id)
    }

    /// Gives all that has been said from the note with this key on.
    fn said_from(&self, place: Place, key: &str) -> &'a [Said] {
        let said: &[Said] = match place {
            Place::Issue(_) => &self.seen.issue.said,
            Place::Pull(_) => self.pull.map_or(&[], |it| &it.pull.said),
        };
        let is_it = |it: &Said| matches!(it, Said::Note { key: other, .. } if other == key);
        &said[said.iter().position(is_it).unwrap_or(said.len())..]
    }

    pub(super) fn find(&self, place: Place, key: &str) -> Option<&'a Said> {
        self.said_from(place, key).first()
    }

    pub(super) fn has_status(&self) -> bool {
        let mut said = self.seen.issue.said.iter();
        said.any(
            |it| matches!(it, Said::Note { key, .. } if key.starts_with(&notes::status_key(""))),
        )
    }

    /// Gives the ids of the new commands to stop. An edited one counts, since a stop does no harm.
    pub(super) fn stops_since(&self, since: Timestamp) -> Vec<String> {
        let is_working = self.ticket.jobs.iter().any(Job::is_working);
        // A request may begin with the word, and must not stop the follow-up that it has started.
        let on_pull = self
            .pull
            .into_iter()
            .flat_map(|it| commands_in(&it.pull.said));
        let on_pull =
            on_pull.filter(|it| is_bare_stop(it) || (is_working && !self.ticket.has_taken(&it.id)));
        commands_in(&self.seen.issue.said)
            .chain(on_pull)
            .filter(|it| it.created >= since && self.is_new(it, choice::STOP))
            .map(|it| it.id.clone())
            .collect()
    }

    /// Gives the unedited commands after a note, and asks for an edited one to be repeated.
    pub(super) fn commands_after(&mut self, place: Place, key: &str) -> Vec<&'a SlashCommand> {
        let (edited, sound): (Vec<_>, Vec<_>) =
            commands_in(self.said_from(place, key)).partition(|it| it.is_edited);
        for command in edited {
            if !self.ticket.has_taken(&command.id) {
                self.post(place, notes::repetition(&command.id));
            }
        }
        sound
    }
}

pub fn commands_in(said: &[Said]) -> impl Iterator<Item = &SlashCommand> {
    said.iter().filter_map(|it| match it {
        Said::Command(command) => Some(command),
        Said::Note { .. } => None,
    })
}

pub fn is_bare_stop(command: &SlashCommand) -> bool {
    command.note_after(choice::STOP) == Some("")
}
