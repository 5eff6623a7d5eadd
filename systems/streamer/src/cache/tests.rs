//! The caches, with no threads: each test takes loads from the queue by hand.

use purlin_interfaces::{Adapter, Encoding, Image, Imported, Model, Piece, Upload};

use super::*;

const MIB: u64 = 1 << 20;

/// A file holds a number: the rows of an image whose rows are a MiB each, or for `.raw` a size in MiB.
struct Rig {
    cache: Arc<Cache>,
    folder: tempfile::TempDir,
}

impl Rig {
    fn new(ram: u64) -> Self {
        fn number(bytes: &[u8]) -> Result<u32> {
            Ok(std::str::from_utf8(bytes)?.parse()?)
        }
        let cache = Cache::new(ram);
        cache
            .register(&["raw"], |bytes, _| Ok(Imported::new(number(&bytes)?, number(&bytes)? as usize * MIB as usize)));
        cache.register(&["img"], |bytes, _| {
            let rows = number(&bytes)?;
            Ok(Imported::new(Image::new([1 << 18, rows], Encoding::Rgba, vec![0; (rows as usize) << 20]).unwrap(), 0))
        });
        Self { cache, folder: tempfile::tempdir().unwrap() }
    }

    fn file(&self, name: impl ToString, extension: &str, number: u32) -> AssetPath {
        let path = self.folder.path().join(name.to_string()).with_extension(extension);
        std::fs::write(&path, number.to_string()).unwrap();
        AssetPath::new(path)
    }

    fn ask(&self, path: &AssetPath, tier: Tier, seconds: f32) -> Box<dyn Claim> {
        self.cache.request(path, Need { tier, seconds })
    }

    fn work(&self) {
        while self.cache.load_next() {}
    }

    fn with_gpu(self, ram: u64, gpu: u64) -> (Self, Arc<AtomicU64>) {
        let sent = Arc::<AtomicU64>::default();
        self.cache.attach(Arc::new(FakeGpu(sent.clone(), 0)));
        self.cache.set_budgets(ram, gpu);
        (self, sent)
    }
}

/// Counts what it is sent, and as an upload has so much left.
struct FakeGpu(Arc<AtomicU64>, u64);

impl Uploader for FakeGpu {
    fn adapter(&self) -> Adapter {
        Adapter::default()
    }

    fn bytes_for(&self, piece: &Piece) -> u64 {
        loose::bytes_of(piece) - loose::OVERHEAD
    }

    fn begin(&self, piece: &Piece) -> Box<dyn Upload> {
        Box::new(Self(self.0.clone(), self.bytes_for(piece)))
    }

    fn assemble(&self, _: &Model, _: &dyn Fn(Piece) -> Asset) -> Asset {
        Arc::new(())
    }

    fn finish(&self) {}
}

impl Upload for FakeGpu {
    fn send(&mut self, allowance: &mut u64) -> Option<Asset> {
        let bytes = self.1.min(*allowance);
        (self.1, *allowance) = (self.1 - bytes, *allowance - bytes);
        self.0.fetch_add(bytes, Ordering::Relaxed);
        (self.1 == 0).then(|| Arc::new(()) as Asset)
    }
}

fn is_in(claim: &dyn Claim, tier: Tier) -> bool {
    claim.get(tier).unwrap().is_some()
}

#[test]
fn an_urgent_load_takes_the_next_slot_and_cancelled_ones_are_never_read() {
    let rig = Rig::new(MIB);
    let mut later: Vec<_> = (0..500).map(|number| rig.ask(&rig.file(number, "raw", 0), Tier::Ram, 5.0)).collect();
    let urgent = rig.ask(&rig.file("urgent", "raw", 0), Tier::Ram, 0.0);
    later.truncate(100);
    later[70].rank(Need { tier: Tier::Ram, seconds: 1.0 });
    let ready = |later: &[Box<dyn Claim>]| (0..100).filter(|&at| later[at].is_ready()).collect::<Vec<_>>();
    rig.cache.load_next();
    assert_eq!((urgent.is_ready(), ready(&later)), (true, vec![]));
    (0..3).for_each(|_| _ = rig.cache.load_next());
    assert_eq!(ready(&later), [0, 1, 70]);
    rig.work();
    assert_eq!((ready(&later).len(), rig.cache.source.totals()[1]), (100, 101));
}

#[test]
fn the_budget_holds_over_200_textures_and_the_held_one_stays() {
    let rig = Rig::new(64 * MIB);
    let paths: Vec<_> = (0..200).map(|number| rig.file(number, "img", 4)).collect();
    let held = rig.ask(&paths[0], Tier::Ram, 0.0);
    for path in &paths {
        let claim = rig.ask(path, Tier::Ram, 0.0);
        rig.work();
        assert!(is_in(&*claim, Tier::Ram) && is_in(&*held, Tier::Ram));
    }
    assert!((44 * MIB..=64 * MIB).contains(&rig.cache.usage(Tier::Ram).peak));
    let kept: Vec<usize> = (0..200).filter(|&at| rig.cache.look_up(&paths[at]).is_some()).collect();
    assert_eq!((kept, rig.cache.source.totals()[1]), ([0].into_iter().chain(190..200).collect(), 200));
}

#[test]
fn uploads_are_spread_over_frames_and_a_large_one_still_arrives() {
    let (rig, sent) = Rig::new(0).with_gpu(400 * MIB, 400 * MIB);
    let sizes = (0..65).map(|at| if at == 20 { 64 } else { 4 });
    let claims: Vec<_> = sizes.zip(0..).map(|(size, at)| rig.ask(&rig.file(at, "img", size), Tier::Gpu, 1.0)).collect();
    rig.work();
    for frame in 0..42 {
        if frame == 14 {
            claims[64].rank(Need::urgent(Tier::Gpu));
        }
        rig.cache.upload(8 * MIB);
        assert!(sent.swap(0, Ordering::Relaxed) <= 8 * MIB);
        assert_eq!(is_in(&*claims[64], Tier::Gpu), frame >= 14, "an urgent one passes the large one");
        assert!(frame > 14 || !is_in(&*claims[20], Tier::Gpu));
    }
    assert!(claims.iter().all(|claim| is_in(&**claim, Tier::Gpu)));
}

#[test]
fn more_than_fits_in_memory_reaches_a_larger_gpu() {
    let (rig, _) = Rig::new(0).with_gpu(9 * MIB, 41 * MIB);
    let claims: Vec<_> = (0..11).map(|at| rig.ask(&rig.file(at, "img", 4), Tier::Gpu, 0.0)).collect();
    for _ in 0..30 {
        rig.work();
        rig.cache.upload(3 * MIB);
    }
    let refusals: Vec<_> =
        claims.iter().filter_map(|claim| claim.get(Tier::Gpu).err()).map(|error| error.to_string()).collect();
    assert!(
        refusals.len() == 1 && refusals[0].contains("GPU budget") && refusals[0].contains("gpu_mb"),
        "{refusals:?}"
    );
    assert_eq!(rig.cache.usage(Tier::Gpu).bytes, 40 * MIB);
    assert!(rig.cache.usage(Tier::Ram).peak <= 9 * MIB);
}

#[test]
fn what_is_needed_later_makes_way_and_what_cannot_fit_beside_what_is_in_use_is_refused() {
    let rig = Rig::new(11 * MIB);
    let [used, soon, late, new, huge] = [("used", 4), ("soon", 3), ("late", 3), ("new", 3), ("huge", 8)]
        .map(|(name, size)| rig.file(name, "raw", size));
    let claims = [(&used, 0.0), (&soon, 1.0), (&late, 9.0)].map(|(path, seconds)| rig.ask(path, Tier::Ram, seconds));
    rig.work();
    let newcomer = rig.ask(&new, Tier::Ram, 2.0);
    rig.work();
    assert!(is_in(&*newcomer, Tier::Ram) && is_in(&*claims[1], Tier::Ram) && rig.cache.look_up(&late).is_none());

    let refused = rig.ask(&huge, Tier::Ram, 0.0);
    rig.work();
    let error = refused.wait().unwrap_err().to_string();
    assert!(
        error.contains("huge.raw") && error.contains("8.4 MB do not fit") && is_in(&*claims[0], Tier::Ram),
        "{error}"
    );
}

#[test]
fn purge_and_clear_spare_what_is_in_use_and_what_is_young() {
    let rig = Rig::new(64 * MIB);
    let paths = ["held", "lent", "old", "young", "purged"].map(|name| rig.file(name, "raw", 1));
    let mut claims: Vec<_> = paths.iter().map(|path| rig.ask(path, Tier::Ram, 0.0)).collect();
    rig.work();
    let lent = claims[1].wait().unwrap();
    claims.truncate(1);
    rig.cache.state.lock().entry(&Key::File(paths[2].clone())).used -= Duration::from_secs(10);
    let left = || paths.each_ref().map(|path| rig.cache.state.lock().entries.contains_key(&Key::File(path.clone())));

    assert_eq!([0, 1, 4].map(|at| rig.cache.purge(&paths[at])), [false, false, true]);
    rig.cache.clear(Tier::Ram, Duration::from_secs(9));
    assert_eq!(left(), [true, true, false, true, false]);
    rig.cache.clear(Tier::Ram, Duration::ZERO);
    assert_eq!(left(), [true, true, false, false, false]);
    drop((claims, lent));
    rig.cache.clear(Tier::Ram, Duration::ZERO);
    assert_eq!(rig.cache.usage(Tier::Ram).bytes, 0);
}

#[test]
fn closing_abandons_a_hundred_pending_loads_and_leaves_nobody_waiting() {
    let rig = Rig::new(MIB);
    let claims: Vec<_> = (0..100).map(|number| rig.ask(&rig.file(number, "raw", 0), Tier::Ram, 0.0)).collect();
    rig.cache.close();
    rig.cache.serve();
    assert!(claims.iter().all(|claim| claim.wait().unwrap_err().to_string().contains("the engine is stopping")));
}

#[test]
fn the_disk_cache_keeps_its_budget_lasts_between_runs_and_lets_a_second_user_only_read() {
    let folder = tempfile::tempdir().unwrap();
    let open = || {
        let disk = disk::Disk::default();
        (disk.open(folder.path(), 3 * 4096).map_err(|error| error.to_string()), disk)
    };
    let (_, first) = open();
    (0..5).for_each(|key| first.put(key, &[key as u8; 4000]).unwrap());
    assert_eq!([0, 1, 2, 3, 4].map(|key| first.has(key)), [false, false, true, true, true]);

    let (fault, second) = open();
    assert!(fault.unwrap_err().contains("another process"));
    second.put(9, &[9]).unwrap();
    second.clear(Duration::ZERO);
    assert_eq!((first.get(4).unwrap(), folder.path().read_dir().unwrap().count()), (Some(vec![4; 4000]), 4));

    drop((first, second));
    std::fs::write(folder.path().join(format!("{:016x}", 3)), [3; 100]).unwrap();
    let (_, next) = open();
    assert!(next.get(3).unwrap_err().to_string().contains("damaged") && next.get(3).unwrap().is_none());
    assert_eq!(next.get(2).unwrap(), Some(vec![2; 4000]));
}

#[test]
fn a_texture_is_shrunk_to_fit_and_compressed_only_for_an_adapter_that_can() {
    let converted = |alpha: u8, texture_limit, compresses| {
        let mut adapter = Adapter::default();
        (adapter.texture_limit, adapter.compresses) = (texture_limit, compresses);
        let bytes =
            convert::convert(Image::new([64, 32], Encoding::Rgba, [9, 9, 9, alpha].repeat(2048)).unwrap(), &adapter);
        assert!(bytes.len() as u64 <= convert::most_bytes([64, 32]));
        convert::read(bytes).map(|image| (image.size(), image.encoding(), image.levels().count())).unwrap()
    };
    assert_eq!(converted(255, 64, true), ([64, 32], Encoding::Bc1, 7));
    assert_eq!(converted(100, 16, true), ([16, 8], Encoding::Bc3, 5));
    assert_eq!(converted(255, 64, false), ([64, 32], Encoding::Rgba, 7));
}
