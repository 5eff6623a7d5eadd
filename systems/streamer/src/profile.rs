//! What the machine can do. What takes time to measure is measured at the first start with a world, and kept with
//! the cache. The source of a world measures itself, as it is read.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use purlin::AtomicFile;
use purlin::prelude::*;
use purlin_interfaces::{Encoding, Image, Piece, Uploader};

const SAMPLE_BYTES: usize = 4 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Profile {
    /// It is taken again for another GPU, or for another amount of memory.
    adapter: String,
    ram_bytes: u64,
    gpu_bytes: u64,
    pub upload_bytes_per_s: f64,
    pub refresh_hz: f64,
}

impl Profile {
    /// What can be known without measuring.
    pub fn assumed(gpu: Option<&dyn Uploader>, refresh_hz: Option<f64>) -> Self {
        let ram_bytes = sysinfo::System::new().map_or(0, |mut system| {
            system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
            system.total_memory().min(system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory))
        });
        let ram_bytes = ram_bytes.max(1 << 30);
        let adapter = gpu.map(Uploader::adapter).unwrap_or_default();
        Self {
            adapter: adapter.name,
            ram_bytes,
            gpu_bytes: adapter.memory.unwrap_or(ram_bytes / 2),
            upload_bytes_per_s: 1e9,
            refresh_hz: refresh_hz.unwrap_or(60.0),
        }
    }

    /// The profile that is kept in `folder`, or else a new one. A folder that cannot be written is
    /// reported by the disk cache.
    pub fn kept(mut self, folder: &Path, gpu: Option<&dyn Uploader>) -> Self {
        let path = folder.join("machine.json");
        let known = std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        let fits = |known: &Self| (gpu.is_none() || known.adapter == self.adapter) && known.ram_bytes == self.ram_bytes;
        if let Some(known) = known.filter(fits) {
            return Self { upload_bytes_per_s: known.upload_bytes_per_s, ..self };
        }
        self.upload_bytes_per_s = gpu.and_then(upload_speed).unwrap_or(self.upload_bytes_per_s);
        let _ = std::fs::create_dir_all(folder);
        let _ = AtomicFile::replace(&path, &serde_json::to_vec_pretty(&self).unwrap_or_default());
        self
    }

    pub fn ram_budget(&self) -> u64 {
        self.ram_bytes / 4
    }

    pub fn gpu_budget(&self) -> u64 {
        self.gpu_bytes / 2
    }

    /// A tenth of the free space where the folder is or would be.
    pub fn disk_budget(folder: &Path) -> u64 {
        let free = folder.ancestors().find_map(|folder| fs4::available_space(folder).ok());
        (free.unwrap_or(0) / 10).min(4 << 30)
    }
}

fn upload_speed(gpu: &dyn Uploader) -> Option<f64> {
    let piece = Piece::Image(Arc::new(Image::new([1024; 2], Encoding::Rgba, vec![1; SAMPLE_BYTES])?));
    let seconds = [(); 2].map(|()| {
        let start = Instant::now();
        let _kept = gpu.begin(&piece).send(&mut (2 * SAMPLE_BYTES as u64));
        gpu.finish();
        start.elapsed().as_secs_f64()
    });
    Some(SAMPLE_BYTES as f64 / seconds[1].max(1e-6))
}
