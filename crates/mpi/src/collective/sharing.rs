//! The library's own exchanges of plain bytes, such as those that make a communicator.

use super::blocks::Blocks;
use super::{Team, select};
use crate::region::Region;
use crate::{Error, ErrorClass, Result};

fn bytes_of(region: &Region) -> Vec<u8> {
    region.bytes().expect("scratch is contiguous").to_vec()
}

impl Team<'_> {
    /// Every member's `own`, in order. All are equally long.
    pub async fn share(&self, own: &[u8]) -> Result<Vec<u8>> {
        let (own, all) = (Region::holding(own), Region::scratch(own.len() * self.size));
        let blocks = Blocks::equal(all.clone(), self.size)?;
        self.finish(Box::pin(select::allgather(self, Some(&own), &blocks))).await?;
        Ok(bytes_of(&all))
    }

    /// Gives every member the bytes of the root, or its error. Only the root's `outcome` is read.
    pub async fn share_outcome(&self, root: usize, outcome: Result<Vec<u8>>) -> Result<Vec<u8>> {
        let mut told = match &outcome {
            Ok(bytes) => [&[u8::MAX], &bytes[..]].concat(),
            Err(error) => [&[error.class() as u8], error.to_string().as_bytes()].concat(),
        };
        let length = self.spread(root, &(told.len() as u64).to_le_bytes()).await?;
        told.resize(u64::from_le_bytes(length.try_into().expect("as long as before")) as usize, 0);
        let mut told = self.spread(root, &told).await?;
        match ErrorClass::ALL.get(usize::from(told.remove(0))) {
            Some(&class) => Err(Error::new(class, String::from_utf8_lossy(&told))),
            None => Ok(told),
        }
    }

    async fn spread(&self, root: usize, bytes: &[u8]) -> Result<Vec<u8>> {
        let region = Region::holding(bytes);
        self.finish(Box::pin(select::broadcast(self, &region, root))).await?;
        Ok(bytes_of(&region))
    }

    /// Sends `own` to some ranks, and returns what one other sends.
    pub async fn swap(&self, own: &[u8], to: impl Iterator<Item = usize>, from: usize) -> Vec<u8> {
        let own = Region::holding(own);
        let sending = to.map(|rank| self.send(rank, &own)).collect();
        let theirs = self.receive_any_length(from).await;
        super::team::all(sending).await;
        bytes_of(&theirs)
    }
}
