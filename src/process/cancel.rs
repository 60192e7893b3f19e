use tokio::sync::watch;

/// Cancels the jobs of one launcher, the running one and any later.
pub struct Cancel(pub(super) watch::Sender<bool>);

impl Cancel {
    pub fn cancel(&self) {
        self.0.send_replace(true);
    }
}
