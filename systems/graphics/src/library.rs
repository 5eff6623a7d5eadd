//! The kinds of thing that a scene draws. Instances of one kind are drawn together.

use std::collections::HashMap;
use std::sync::Arc;

use purlin::{Asset, AssetPath, Error, ObjectId, Result, Task};
use purlin_interfaces::glam::{Affine3A, Vec4};
use purlin_interfaces::{
    Claim, Encoding, Image, Material, Mesh, Model, Need, Part, Piece, Resources, Shape, Tier, Tint,
};
use slotmap::{SlotMap, new_key_type};

use crate::look::Look;
use crate::model::GpuModel;
use crate::pipelines::Pipelines;
use crate::shader::{Custom, Purpose};
use crate::upload::Maker;

/// The colour of what stands in for a file that did not load.
const PLACEHOLDER: Vec4 = Vec4::new(1.0, 0.0, 1.0, 1.0);
/// The updates that a kind is kept for after its last instance, since more may follow.
const GRACE: u64 = 300;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Body {
    /// A lamp alone.
    Nothing,
    Shape(Shape),
    Model,
    /// The mesh that this object has as values.
    Posted(ObjectId),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub body: Body,
    /// The model, or else the texture.
    file: Option<AssetPath>,
    shader: Option<AssetPath>,
    pub is_blended: bool,
    pub double_sided: bool,
    pub casts_shadow: bool,
    /// Whether its instances have been given poses.
    pub is_posed: bool,
}

impl Key {
    pub fn of(look: &Look, tint: Option<&Tint>, posted: Option<ObjectId>) -> Self {
        let opacity = look.opacity * tint.map_or(1.0, |tint| tint.opacity);
        let (body, file) = match (posted, &look.model, look.shape) {
            (Some(id), ..) => (Body::Posted(id), &look.texture),
            (_, Some(_), _) => (Body::Model, &look.model),
            (_, _, None) if look.light.is_some() => (Body::Nothing, &None),
            (_, _, shape) => (Body::Shape(shape.unwrap_or(Shape::Cuboid)), &look.texture),
        };
        let (is_blended, double_sided, casts_shadow) =
            (opacity < 1.0, look.double_sided, look.shadow && opacity >= 0.5);
        Self {
            body,
            file: file.clone(),
            shader: look.shader.clone(),
            is_blended,
            double_sided,
            casts_shadow,
            is_posed: false,
        }
    }
}

new_key_type! {
    /// The default names no kind.
    pub(crate) struct KindId;
}

pub(crate) struct Kind {
    pub key: Key,
    /// `None` until its file is on the GPU.
    pub model: Option<Arc<GpuModel>>,
    pub shader: Option<usize>,
    /// For a posted mesh: the mesh, and its buffers.
    pub posted: Option<(Arc<Mesh>, Asset)>,
    claim: Option<Box<dyn Claim>>,
    /// A see-through model's triangles are sorted, for which it is held in memory until they are known.
    in_memory: Option<Box<dyn Claim>>,
    /// What `model` was made from.
    source: Option<Asset>,
    pub is_stale: bool,
    users: usize,
    unused_since: u64,
}

pub(crate) struct Library {
    pub kinds: SlotMap<KindId, Kind>,
    pub shaders: Vec<(AssetPath, Custom)>,
    pub resources: Arc<dyn Resources>,
    known: HashMap<Key, KindId>,
    shapes: HashMap<Shape, Result<(Arc<Mesh>, Asset)>>,
    arrivals: Option<u64>,
    updates: u64,
}

impl Library {
    pub fn new(resources: Arc<dyn Resources>) -> Self {
        Self {
            kinds: SlotMap::with_key(),
            shaders: Vec::new(),
            resources,
            known: HashMap::new(),
            shapes: HashMap::new(),
            arrivals: None,
            updates: 0,
        }
    }

    pub fn mark_stale(&mut self, kind: KindId) {
        (self.kinds[kind].is_stale, self.arrivals) = (true, None);
    }

    /// The kind lasts until each call has been matched by a [`release`](Self::release).
    pub fn acquire(&mut self, key: Key) -> KindId {
        let id = *self.known.entry(key).or_insert_with_key(|key| {
            let shader = key.shader.as_ref().map(|path| {
                self.shaders.iter().position(|(known, _)| known == path).unwrap_or_else(|| {
                    self.shaders.push((path.clone(), Custom::new(&*self.resources, path, Purpose::Material)));
                    self.shaders.len() - 1
                })
            });
            self.arrivals = None;
            self.kinds.insert(Kind {
                key: key.clone(),
                model: None,
                shader,
                posted: None,
                claim: key.file.as_ref().map(|path| self.resources.request(path, Need::urgent(Tier::Gpu))),
                in_memory: None,
                source: None,
                is_stale: true,
                users: 0,
                unused_since: 0,
            })
        });
        self.kinds[id].users += 1;
        id
    }

    pub fn release(&mut self, kind: KindId) {
        let kind = &mut self.kinds[kind];
        (kind.users, kind.unused_since) = (kind.users - 1, self.updates);
    }

    /// Lets go of the kinds that have had no instances for a while.
    pub fn sweep(&mut self) {
        self.updates += 1;
        if self.updates.is_multiple_of(32) {
            self.kinds.retain(|_, kind| kind.users > 0 || kind.unused_since + GRACE >= self.updates);
            self.known.retain(|_, id| self.kinds.contains_key(*id));
        }
    }

    /// Takes in what has reached the GPU, for the first time or again. Returns whether anything had.
    pub fn refresh<S>(&mut self, maker: &Maker, pipelines: &Arc<Pipelines>, may_wait: bool, task: &Task<S>) -> bool {
        self.shaders.iter_mut().for_each(|(_, shader)| shader.refresh(pipelines, may_wait, task));
        let arrivals = self.resources.arrivals();
        if self.arrivals.replace(arrivals) == Some(arrivals) {
            return false;
        }
        let mut has_news = false;
        for kind in self.kinds.values_mut() {
            let mut shape = |shape: Shape| {
                let made = self.shapes.entry(shape).or_insert_with(|| {
                    let mesh = Arc::new(shape.mesh());
                    maker.at_once(mesh.clone()).map(|buffers| (mesh, buffers))
                });
                made.clone()
            };
            kind.claim.iter().flat_map(|claim| claim.take_warnings()).for_each(|warning| task.warn(warning));
            match kind.rebuild(maker, &mut shape) {
                Ok(is_new) => {
                    has_news |= is_new;
                    kind.learn_triangles(is_new, &*self.resources);
                }
                Err(_) if kind.model.is_some() => {}
                Err(error) => {
                    task.warn(format!("a placeholder is drawn: {error}"));
                    kind.model =
                        shape(Shape::Cuboid).ok().map(|cuboid| single(maker, cuboid, PLACEHOLDER, None, false));
                    has_news = true;
                }
            }
        }
        has_news
    }
}

impl Kind {
    fn rebuild(&mut self, maker: &Maker, shape: &mut dyn FnMut(Shape) -> Result<(Arc<Mesh>, Asset)>) -> Result<bool> {
        let source = match self.claim.as_ref().map(|claim| claim.get(Tier::Gpu)).transpose()? {
            Some(None) => return Ok(false),
            source => source.flatten(),
        };
        let address = |source: &Option<Asset>| source.as_ref().map(|source| Arc::as_ptr(source).addr());
        if !std::mem::take(&mut self.is_stale) && address(&source) == address(&self.source) {
            return Ok(false);
        }
        self.source.clone_from(&source);
        let is_no = |what| {
            Error::new(format!("{} is no {what}", self.key.file.as_ref().map(AssetPath::to_string).unwrap_or_default()))
        };
        self.model = match (&self.key.body, source) {
            (Body::Model, Some(model)) => Some(model.downcast().map_err(|_| is_no("model"))?),
            (_, Some(texture)) if !texture.is::<wgpu::TextureView>() => return Err(is_no("image")),
            // The shapes are convex, so their fronts never cover each other.
            (Body::Shape(own), texture) => {
                Some(single(maker, shape(*own)?, Vec4::ONE, texture, self.key.is_blended && self.key.double_sided))
            }
            (_, texture) => {
                self.posted.clone().map(|mesh| single(maker, mesh, Vec4::ONE, texture, self.key.is_blended))
            }
        };
        Ok(true)
    }

    fn learn_triangles(&mut self, is_new: bool, resources: &dyn Resources) {
        if is_new && self.key.is_blended && self.key.body == Body::Model {
            self.in_memory = self.key.file.as_ref().map(|path| resources.request(path, Need::urgent(Tier::Ram)));
        }
        let Some(arrived) = self.in_memory.as_ref().and_then(|claim| claim.get(Tier::Ram).transpose()) else { return };
        if let Some((own, model)) =
            self.model.as_ref().zip(arrived.as_ref().ok().and_then(|asset| asset.downcast_ref()))
        {
            own.learn_triangles(model);
        }
        self.in_memory = None;
    }
}

/// A model of one mesh, and perhaps one texture, that are on the GPU already.
fn single(
    maker: &Maker,
    (mesh, buffers): (Arc<Mesh>, Asset),
    color: Vec4,
    texture: Option<Asset>,
    is_sorted: bool,
) -> Arc<GpuModel> {
    let stand_in = texture.as_ref().and_then(|_| Image::new([1, 1], Encoding::Rgba, vec![0; 4]));
    let mut material = stand_in.map_or_else(Material::default, |image| Material::painted(image.into()));
    material.color = color;
    let uploaded = |piece| texture.clone().filter(|_| matches!(piece, Piece::Image(_))).unwrap_or(buffers.clone());
    let model = Model::of([Part::new(mesh, material, Affine3A::IDENTITY)]);
    let own = GpuModel::new(maker, &model, &uploaded);
    if is_sorted {
        own.learn_triangles(&model);
    }
    Arc::new(own)
}
