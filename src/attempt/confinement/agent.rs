use super::enclosure::{Enclosure, local_ports};
use crate::model::ProgramNeeds;
use crate::provider::AgentRequest;
use crate::sandbox::{Confinement, PrivateHome, Proxy, named_files};
use anyhow::Result;
use std::path::Path;
use std::rc::Rc;

/// What an agent program has in the sandbox beyond what a command has, for one exchange.
pub struct ConfinedAgent {
    home: PrivateHome,
    proxy: Rc<Proxy>,
    /// Those that the attempt's other programs may reach.
    usual_hosts: Vec<String>,
}

impl ConfinedAgent {
    /// Adds to `confinement`. `home` keeps the conversation's state.
    pub fn begin(
        enclosure: &Enclosure,
        confinement: &mut Confinement,
        needs: &ProgramNeeds,
        request: &AgentRequest,
        home: &Path,
    ) -> Result<Self> {
        let session = request.conversation.session();
        let earlier = session.and_then(|session| session.home.as_deref());
        let home = PrivateHome::open(home, earlier, needs)?;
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
            home,
            proxy,
            usual_hosts,
        })
    }

    pub fn end(self) -> Result<()> {
        self.proxy.allowed.replace(self.usual_hosts);
        self.home.close()
    }
}
