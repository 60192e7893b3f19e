//! Gets a run's files ready for its workers.

use super::inputs;
use super::interface::RemoteAttempt;
use super::messages::{ASSIGNMENT, Assignment, PACK, PackRequest, machine};
use super::parcel::Transport;
use super::server::ParcelItem;
use crate::folder::digest;
use crate::model::{RepoId, net};
use crate::workspace::{Shipment, Shipper, Tree, blocking};
use anyhow::{Context, Result};
use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use tokio::sync::{Mutex, OnceCell};

/// A larger pack is only sent to a worker that asks for it.
const MAX_INLINE_PACK: usize = 64 << 10;

#[derive(Default)]
pub struct Packer {
    repos: RefCell<HashMap<RepoId, Arc<Mutex<RepoPacker>>>>,
    /// The packs that this process is uploading, by id.
    uploads: RefCell<HashMap<String, Rc<OnceCell<()>>>>,
}

#[derive(Default)]
struct RepoPacker {
    shipper: Option<Shipper>,
    /// The files that were last packed, which the next attempt can mostly use too.
    packed: Option<Packed>,
}

#[derive(Clone)]
pub struct Packed {
    shipment: Shipment,
    pack: Option<Vec<u8>>,
}

impl Packer {
    fn of_repo(&self, attempt: &RemoteAttempt) -> Arc<Mutex<RepoPacker>> {
        let repo = attempt.request.workspace.terms.repo.clone();
        self.repos.borrow_mut().entry(repo).or_default().clone()
    }

    pub async fn pack(&self, attempt: &RemoteAttempt<'_>, tree: Tree) -> Result<Packed> {
        let head = attempt.request.workspace.head.clone();
        let mut of_repo = self.of_repo(attempt).lock_owned().await;
        let _still = attempt.host.workspaces.landing_lock.read().await;
        blocking(move || of_repo.pack(&tree, head)).await
    }

    /// Uploads the pack that a worker asks for, but only if it is of the attempt's own trees.
    pub async fn supply(
        &self,
        attempt: &RemoteAttempt<'_>,
        transport: Transport<'_>,
        packed: &Packed,
        pack_request: PackRequest,
    ) -> Result<()> {
        if ![&packed.shipment.base, &packed.shipment.files].contains(&&pack_request.wanted) {
            return Ok(());
        }
        let id = pack_request.storage_id();
        let uploads = self
            .uploads
            .borrow_mut()
            .entry(id.clone())
            .or_default()
            .clone();
        let upload = async || {
            let of_repo = self.of_repo(attempt).lock_owned().await;
            let bytes = blocking(move || {
                let shipper = of_repo
                    .shipper
                    .as_ref()
                    .context("nothing has been shipped")?;
                shipper.pack(&pack_request.wanted, pack_request.had.as_deref())
            });
            let pack = ParcelItem::new(PACK, bytes.await?);
            transport
                .upload(&id, vec![pack])
                .await
                .context("cannot send the repo's files")
        };
        uploads.get_or_try_init(upload).await?;
        // The server forgets the pack after a time, and a later worker may ask again.
        self.uploads.borrow_mut().remove(&id);
        Ok(())
    }
}

impl RepoPacker {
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

/// Gathers all that a worker is sent for an attempt.
pub fn parcel(attempt: &RemoteAttempt, packed: &Packed) -> Result<Vec<ParcelItem>> {
    let workspaces = &attempt.host.workspaces;
    let root = workspaces.places.checkout(attempt.request.workspace.repo());
    let key = |path: &Path| {
        digest(format!("{} {}", machine(), path.display()).as_bytes())[..16].to_owned()
    };
    let mut request = attempt.request.clone();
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
        budget: attempt.control.share,
        time: attempt.time,
    };
    items.push(ParcelItem::json(ASSIGNMENT, &assignment)?);
    items.extend(
        packed
            .pack
            .clone()
            .map(|bytes| ParcelItem::new(PACK, bytes)),
    );
    Ok(items)
}
