//! Gets a run's files ready for its workers.

use super::inputs;
use super::interface::Errand;
use super::messages::{ASSIGNMENT, Assignment, Lack, PACK, SENDER, VERSION, machine};
use super::parcel::Post;
use super::server::Item;
use crate::folder::digest;
use crate::model::net;
use crate::workspace::{Shipment, Shipper, Tree, blocking};
use anyhow::{Context, Result};
use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use tokio::sync::{Mutex, OnceCell};

/// A larger one is only sent to a worker that asks for it.
const MAX_INLINE_PACK: usize = 64 << 10;

#[derive(Default)]
pub struct Packer {
    /// By repo.
    holds: RefCell<HashMap<Option<String>, Arc<Mutex<Hold>>>>,
    /// By id, the packs that this process has shelved or is shelving.
    shelved: RefCell<HashMap<String, Rc<OnceCell<()>>>>,
}

#[derive(Default)]
struct Hold {
    shipper: Option<Shipper>,
    /// The latest, which the next attempt mostly shares.
    packed: Option<Packed>,
}

#[derive(Clone)]
pub struct Packed {
    shipment: Shipment,
    pack: Option<Vec<u8>>,
}

impl Packer {
    fn hold(&self, errand: &Errand) -> Arc<Mutex<Hold>> {
        let repo = errand.request.workspace.terms.repo.clone();
        self.holds.borrow_mut().entry(repo).or_default().clone()
    }

    pub async fn pack(&self, errand: &Errand<'_>, tree: Tree) -> Result<Packed> {
        let head = errand.request.workspace.head.clone();
        let mut hold = self.hold(errand).lock_owned().await;
        let _still = errand.host.workspaces.stillness.read().await;
        blocking(move || hold.pack(&tree, head)).await
    }

    /// A worker gets no tree but those of its own attempt.
    pub async fn supply(
        &self,
        errand: &Errand<'_>,
        post: Post<'_>,
        packed: &Packed,
        lack: Lack,
    ) -> Result<()> {
        if ![&packed.shipment.base, &packed.shipment.files].contains(&&lack.wanted) {
            return Ok(());
        }
        let id = lack.shelf();
        let shelved = self
            .shelved
            .borrow_mut()
            .entry(id.clone())
            .or_default()
            .clone();
        let shelve = async || {
            let hold = self.hold(errand).lock_owned().await;
            let bytes = blocking(move || {
                let shipper = hold.shipper.as_ref().context("nothing has been shipped")?;
                shipper.pack(&lack.wanted, lack.had.as_deref())
            });
            let pack = Item {
                name: PACK.into(),
                bytes: bytes.await?,
            };
            post.shelve(&id, vec![pack])
                .await
                .context("cannot send the repo's files")
        };
        shelved.get_or_try_init(shelve).await?;
        // The server forgets it after a time, and a later worker may ask again.
        self.shelved.borrow_mut().remove(&id);
        Ok(())
    }
}

impl Hold {
    fn pack(&mut self, tree: &Tree, head: Option<String>) -> Result<Packed> {
        let shipper = match &mut self.shipper {
            Some(shipper) => shipper,
            unmade => unmade.insert(Shipper::new(tree)?),
        };
        let shipment = shipper.ship(tree, head)?;
        if let Some(packed) = self
            .packed
            .as_ref()
            .filter(|packed| packed.shipment == shipment)
        {
            return Ok(packed.clone());
        }
        let differs = shipment.files != shipment.base;
        let pack = differs.then(|| shipper.pack(&shipment.files, Some(&shipment.base)));
        let pack = pack
            .transpose()?
            .filter(|pack| pack.len() <= MAX_INLINE_PACK);
        Ok(self.packed.insert(Packed { shipment, pack }).clone())
    }
}

/// All that a worker is sent for an attempt.
pub fn parcel(errand: &Errand, packed: &Packed) -> Result<Vec<Item>> {
    let workspaces = &errand.host.workspaces;
    let root = workspaces.places.checkout(errand.request.workspace.repo());
    let key = |path: &Path| {
        digest(format!("{} {}", machine(), path.display()).as_bytes())[..16].to_owned()
    };
    let mut request = errand.request.clone();
    // To the worker, the files that it gets are the checkout.
    request.workspace.around = None;
    request.workspace.head = None;
    request.history.run_changes = net(&request.history.run_changes);

    let mut items = inputs::of(&request, &workspaces.folder)?;
    let assignment = Assignment {
        request,
        run_key: key(&workspaces.folder.dir),
        repo_key: key(root),
        repo_name: root
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into(),
        shipment: packed.shipment.clone(),
        budget: errand.budget,
        time: errand.time,
    };
    items.push(Item::json(ASSIGNMENT, &assignment)?);
    items.extend(packed.pack.clone().map(|bytes| Item {
        name: PACK.into(),
        bytes,
    }));
    Ok(items)
}

/// Goes outside the parcel, where a worker of any version finds it.
pub fn sender() -> Item {
    Item {
        name: SENDER.into(),
        bytes: VERSION.into(),
    }
}
