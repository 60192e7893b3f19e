use super::enclosure::{Enclosure, local_ports};
use crate::model::ProgramNeeds;
use crate::process::Launcher;
use crate::provider::AgentRequest;
use crate::sandbox::{Confinement, Loan, PrivateHome, Proxy, Renewal, named_files};
use anyhow::Result;
use std::path::Path;
use std::rc::Rc;

/// What an agent program has in the sandbox beyond what a command has, for one exchange.
pub struct ConfinedAgent {
    confinement: Confinement,
    login: Option<Loan>,
    proxy: Rc<Proxy>,
    /// Those that the attempt's other programs may reach.
    usual_hosts: Vec<String>,
}

impl ConfinedAgent {
    /// Adds to `confinement`. `home` keeps the conversation's state.
    pub async fn begin(
        enclosure: &Enclosure,
        mut confinement: Confinement,
        needs: &ProgramNeeds,
        request: &AgentRequest,
        home: &Path,
    ) -> Result<Self> {
        let session = request.conversation.session();
        let earlier = session.and_then(|session| session.home.as_deref());
        let home = PrivateHome::open(home, earlier, needs)?;
        let login = home.lend_login(needs).await?;
        let mounts = confinement.mounts.get_mut();
        home.mount(needs, mounts);
        for file in named_files(&confinement.run, &request.brief) {
            mounts.read(&file);
        }
        confinement.variables.extend(needs.variables.clone());
        if let Some(ports) = &mut confinement.relayed_ports {
            ports.extend(local_ports(&needs.hosts));
            ports.sort();
            ports.dedup();
        }
        let proxy = enclosure.proxy.clone();
        let usual_hosts = proxy.allowed.borrow().clone();
        proxy.allowed.borrow_mut().extend(needs.hosts.clone());
        Ok(Self {
            confinement,
            login,
            proxy,
            usual_hosts,
        })
    }

    /// Each start of the program needs its own, since it admits folders that do not outlast it.
    pub fn wrap(&self, launcher: &Launcher) -> Launcher {
        launcher.wrapped(Rc::new(self.confinement.clone()))
    }

    /// Whether a program that its model has refused might be accepted if it starts again.
    pub async fn renew_login(&mut self) -> Result<bool> {
        match &mut self.login {
            Some(login) => Ok(login.renew().await? == Renewal::Renewed),
            None => Ok(false),
        }
    }

    pub fn has_login(&self) -> bool {
        self.login.is_some()
    }

    pub async fn end(self) -> Result<()> {
        self.proxy.allowed.replace(self.usual_hosts);
        match self.login {
            Some(login) => login.end().await,
            None => Ok(()),
        }
    }
}
