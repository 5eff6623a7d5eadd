//! The user's own WGSL, for a material or for the full-screen pass: its importer, and its pipelines.

use std::sync::Arc;
use std::thread::JoinHandle;

use purlin::{AssetPath, Error, Loading, Module, Platform, Result, Task};
use purlin_interfaces::{Handle, Imported, Need, Resources, Tier};
use wgpu::naga;

use crate::faults::attempt;
use crate::pipelines::{Pipelines, Style, Variant, mesh_source, post_source};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Material,
    Post,
}

impl Purpose {
    /// A material may have a helper that is called `post`.
    fn of(text: &str) -> Self {
        let lines = || text.lines().filter_map(|line| line.split("//").next());
        let words: Vec<_> =
            lines().flat_map(|line| line.split([' ', '\t', '('])).filter(|word| !word.is_empty()).collect();
        let defines = |name| words.windows(2).any(|pair| pair == ["fn", name]);
        if defines("post") && !defines("shade") { Self::Post } else { Self::Material }
    }

    fn signature(self) -> &'static str {
        match self {
            Self::Material => "fn shade(surface: Surface, fragment: Fragment) -> Surface",
            Self::Post => "fn post(pixel: Pixel) -> vec3f",
        }
    }

    /// Whether its pipelines bind this for a fragment shader.
    fn offers(self, &naga::ResourceBinding { group, binding }: &naga::ResourceBinding) -> bool {
        match self {
            Self::Material => matches!((group, binding), (0, 0 | 3..=5) | (1, 0 | 2..=11)),
            Self::Post => matches!((group, binding), (0, 0) | (1, 0 | 1) | (2, 0)),
        }
    }
}

/// The text of a file that has been found to compile.
struct Shader(String, Purpose);

/// Takes a file through all that building its pipelines does before the driver comes in.
fn compile(text: &str, purpose: Purpose) -> Result<()> {
    let source = if purpose == Purpose::Post { post_source(text) } else { mesh_source(text) };
    let own_line = |span: naga::Span| {
        Some(span.location(&source)).filter(|it| span.is_defined() && (it.offset as usize) <= text.len())
    };
    let fault = |what: String, span: Option<naga::Span>| match span.and_then(own_line) {
        Some(place) => Error::new(format!("line {}: {what}", place.line_number)),
        None => Error::new(what)
            .help(format!("it must define `{}`, and use no name that Purlin's own part has", purpose.signature())),
    };
    let causes = |error: &dyn std::error::Error| {
        std::iter::successors(Some(error), |error| error.source())
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(": ")
    };
    let module = naga::front::wgsl::parse_str(&source)
        .map_err(|error| fault(error.message().into(), error.labels().next().map(|(span, _)| span)))?;
    let mut validator =
        naga::valid::Validator::new(naga::valid::ValidationFlags::all(), naga::valid::Capabilities::default());
    let info = validator
        .validate(&module)
        .map_err(|error| fault(causes(error.as_inner()), error.spans().last().map(|it| it.0)))?;

    let entry = if purpose == Purpose::Post { "purlin_finish" } else { "paint" };
    let uses = module.entry_points.iter().position(|point| point.name == entry).map(|at| info.get_entry_point(at));
    for (handle, global) in
        module.global_variables.iter().filter(|(handle, _)| uses.is_some_and(|it| !it[*handle].is_empty()))
    {
        let span = module.global_variables.get_span(handle);
        if global.binding.as_ref().is_some_and(|binding| !purpose.offers(binding)) {
            let name = global.name.as_deref().unwrap_or_default();
            let line = own_line(span).map_or(String::new(), |place| format!("line {}: ", place.line_number));
            return Err(Error::new(format!("{line}nothing is bound to `{name}` where this shader runs"))
                .help("numbers of your own come as `parameters`"));
        }
    }
    let entry = Some((naga::ShaderStage::Fragment, entry));
    naga::back::pipeline_constants::process_overrides(&module, &info, entry, &Default::default()).map(drop).map_err(
        |error| Error::new(causes(&error)).help("an `override` needs a value, and what follows from it must be valid"),
    )
}

/// The module that imports `.wgsl` files, which give a material or the whole picture a look of its own.
pub struct Shaders(Arc<dyn Resources>);

impl Module for Shaders {
    const NAME: &str = "shaders";
    const IMPORTS: &[&str] = &["wgsl"];

    fn start(platform: &mut Platform) -> Result<Self> {
        let resources = platform.service::<dyn Resources>()?;
        resources.register(Self::IMPORTS, |bytes, _| {
            let text = std::str::from_utf8(&bytes)?.trim_start_matches('\u{feff}');
            let purpose = Purpose::of(text);
            compile(text, purpose).map(|()| Imported::new(Shader(text.into(), purpose), bytes.len()))
        });
        Ok(Self(resources))
    }

    fn load(&mut self, file: &AssetPath) -> Result<Box<dyn Loading>> {
        Ok(self.0.request(file, Need::urgent(Tier::Ram)))
    }
}

const STYLES: [Style; 3] = [Style::Any, Style::Solid, Style::Blended];

/// One for each of those, or the one of the full-screen pass.
type Built = (Vec<wgpu::RenderPipeline>, Variant);

/// One file's pipelines. They are built in the background, and the last ones serve meanwhile.
pub(crate) struct Custom {
    file: Handle<Shader>,
    purpose: Purpose,
    begun: Option<(Arc<Shader>, Variant)>,
    building: Option<JoinHandle<Result<Built>>>,
    built: Option<Built>,
}

impl Custom {
    pub fn new(resources: &dyn Resources, path: &AssetPath, purpose: Purpose) -> Self {
        Self { file: Handle::load(resources, path), purpose, begun: None, building: None, built: None }
    }

    /// Whether the file, if it has loaded, is the kind of shader that it is used as.
    pub fn check<S>(&self, task: &Task<S>) -> Result<()> {
        match self.file.get(task) {
            Ok(Some(shader)) if shader.1 != self.purpose => {
                Err(Error::new(format!("it must define `{}`", self.purpose.signature())))
            }
            _ => Ok(()),
        }
    }

    pub fn refresh<S>(&mut self, pipelines: &Arc<Pipelines>, may_wait: bool, task: &Task<S>) {
        let is_begun = |shader| {
            self.begun.as_ref().is_some_and(|begun| Arc::ptr_eq(&begun.0, shader) && begun.1 == pipelines.variant)
        };
        match self.file.get(task) {
            Ok(Some(shader)) if self.building.is_none() && !is_begun(&shader) => {
                self.begun = Some((shader.clone(), pipelines.variant));
                let (pipelines, purpose, checked) = (pipelines.clone(), self.purpose, self.check(task));
                // A shader that compiles may still not fit the pipeline, which is no fault of the device.
                let build = move || {
                    let make = || match purpose {
                        Purpose::Material => pipelines.for_meshes(&shader.0, STYLES).into(),
                        Purpose::Post => pipelines.for_effects(&shader.0, ["purlin_finish"]).into(),
                    };
                    checked.and_then(|()| attempt(&pipelines.maker.device, || (make(), pipelines.variant)))
                };
                self.building = std::thread::Builder::new()
                    .name("shader".into())
                    .spawn(build)
                    .map_err(|error| task.warn(error))
                    .ok();
            }
            Ok(_) => {}
            Err(error) => task.warn(format!("the usual look stands in: {error}")),
        }
        if let Some(thread) = self.building.take_if(|thread| may_wait || thread.is_finished()) {
            match thread.join().unwrap_or_else(|_| Err(Error::new("its thread panicked"))) {
                Ok(built) => self.built = Some(built),
                Err(error) => task.warn(format!("a shader cannot be used, and the last good look stays: {error}")),
            }
        }
    }

    pub fn pipelines(&self, variant: Variant) -> &[wgpu::RenderPipeline] {
        self.built.as_ref().filter(|built| built.1 == variant).map_or(&[], |built| &built.0)
    }

    pub fn pipeline(&self, style: Style, variant: Variant) -> Option<&wgpu::RenderPipeline> {
        let [opaque, solid, blended] = self.pipelines(variant) else { return None };
        match style {
            Style::Plain | Style::Rich | Style::Any => Some(opaque),
            Style::Solid => Some(solid),
            Style::Blended => Some(blended),
            _ => None,
        }
    }
}

impl Drop for Custom {
    fn drop(&mut self) {
        self.building.take().map(JoinHandle::join);
    }
}
