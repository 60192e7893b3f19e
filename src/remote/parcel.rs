//! Gets data of any size through a server that takes two megabytes at a time.
//!
//! What does not fit is uploaded in parts to a storage queue, which nobody polls. Each part is the
//! input of an activity there, which anyone may read by its id.

use super::server::{Activity, Call, CallError, ParcelItem, Server};
use crate::folder::digest;
use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::time::Duration;

pub const MAX_PARCEL: usize = 256 << 20;
const PART: usize = 1_500_000;
/// What the server counts for an item, beside its name and its bytes.
const WRAPPING: usize = 64;
const RETRY_PAUSE: Duration = Duration::from_millis(500);
const STORAGE_QUEUE: &str = "flow-shelf";
/// The item of this name stands for a parcel that was uploaded in parts.
const PART_INDEX: &str = ".parts";

/// Carries parcels, and waits out any outage.
#[derive(Clone, Copy)]
pub struct Transport<'a> {
    pub server: &'a Server,
    pub on_outage: &'a dyn Fn(&str),
}

#[derive(Serialize, Deserialize)]
struct PartIndex {
    /// The digest of the joined parts, which hold each item's bytes and then a list of names and
    /// sizes.
    digest: String,
    size_of_list: usize,
    size: usize,
}

impl ParcelItem {
    pub fn new(name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        Self {
            name: name.into(),
            bytes: bytes.into(),
        }
    }

    pub fn json(name: &str, value: &impl Serialize) -> Result<Self> {
        Ok(Self::new(name, serde_json::to_vec(value)?))
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.bytes)
            .with_context(|| format!("its {} cannot be read", self.name))
    }
}

/// Takes the item of that name out of a parcel.
pub fn take(items: &mut Vec<ParcelItem>, name: &str) -> Option<ParcelItem> {
    let position = items.iter().position(|item| item.name == name)?;
    Some(items.remove(position))
}

pub fn size(items: &[ParcelItem]) -> usize {
    let sizes = items
        .iter()
        .map(|item| item.name.len() + item.bytes.len() + WRAPPING);
    sizes.sum()
}

fn check_size(size: usize) -> Result<()> {
    ensure!(
        size <= MAX_PARCEL,
        "it has {}, which is over the limit of {}",
        ByteSize(size as u64),
        ByteSize(MAX_PARCEL as u64)
    );
    Ok(())
}

impl Transport<'_> {
    /// Tries until the server answers. `on_outage` hears each time that it does not.
    pub async fn retry<T>(self, call: impl AsyncFn(&Server) -> Call<T>) -> Call<T> {
        loop {
            match call(self.server).await {
                Err(CallError::Unreachable(cause)) => (self.on_outage)(&cause),
                answer => return answer,
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    /// Gives what fits in one call: the items themselves, or the index of their uploaded parts.
    /// `id` is the activity that they are for.
    pub async fn wrap(self, id: &str, items: Vec<ParcelItem>) -> Result<Vec<ParcelItem>> {
        if size(&items) <= PART {
            return Ok(items);
        }
        check_size(size(&items))?;
        let list: Vec<_> = items
            .iter()
            .map(|item| (&item.name, item.bytes.len()))
            .collect();
        let list = serde_json::to_vec(&list)?;
        let contents = items.iter().map(|item| &item.bytes[..]).chain([&list[..]]);
        let whole = contents.collect::<Vec<_>>().concat();
        drop(items);
        let index = PartIndex {
            digest: digest(&whole),
            size_of_list: list.len(),
            size: whole.len(),
        };
        for (number, part) in whole.chunks(PART).enumerate() {
            let part = ParcelItem::new("part", part);
            self.put(&index.part(id, number), &[part]).await?;
        }
        Ok(vec![ParcelItem::json(PART_INDEX, &index)?])
    }

    pub async fn unwrap(self, id: &str, mut items: Vec<ParcelItem>) -> Result<Vec<ParcelItem>> {
        let Some(index) = take(&mut items, PART_INDEX) else {
            return Ok(items);
        };
        let index: PartIndex = index.read()?;
        check_size(index.size)?;
        let mut whole = Vec::new();
        for number in 0..index.size.div_ceil(PART) {
            let id = index.part(id, number);
            let part = self.retry(async |server| server.input_of(&id).await).await;
            whole.extend(
                part.context("a part of it is missing")?
                    .into_iter()
                    .flat_map(|part| part.bytes),
            );
        }
        index.split(&whole).context("its parts do not fit together")
    }

    pub async fn upload(self, id: &str, items: Vec<ParcelItem>) -> Result<()> {
        self.put(id, &self.wrap(id, items).await?).await
    }

    /// Gives `None` if nothing has been uploaded under that id.
    pub async fn download(self, id: &str) -> Result<Option<Vec<ParcelItem>>> {
        match self.retry(async |server| server.input_of(id).await).await {
            Err(CallError::NotFound) => Ok(None),
            found => self.unwrap(id, found?).await.map(Some),
        }
    }

    /// The activity times out at once. The server keeps its input for the namespace's retention time.
    async fn put(self, id: &str, input: &[ParcelItem]) -> Result<()> {
        let activity = Activity {
            id,
            queue: STORAGE_QUEUE,
            input,
            queue_timeout: Some(Duration::from_secs(1)),
            heartbeat_timeout: Duration::from_secs(1),
        };
        Ok(self
            .retry(async |server| server.start(&activity).await)
            .await?)
    }
}

impl PartIndex {
    fn part(&self, id: &str, number: usize) -> String {
        format!("{id}/{}/{number}", self.digest)
    }

    fn split(&self, whole: &[u8]) -> Option<Vec<ParcelItem>> {
        let whole = Some(whole).filter(|whole| digest(whole) == self.digest)?;
        let (mut rest, list) = whole.split_at(whole.len().checked_sub(self.size_of_list)?);
        let list: Vec<(String, usize)> = serde_json::from_slice(list).ok()?;
        let item = |(name, size)| {
            let bytes = rest.split_off(..size)?.into();
            Some(ParcelItem { name, bytes })
        };
        list.into_iter().map(item).collect()
    }
}
