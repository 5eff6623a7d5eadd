//! A material's own WGSL: its importer, and its pipelines.

use std::sync::Arc;
use std::thread::JoinHandle;

use purlin::{AssetPath, Error, Loading, Module, Platform, Result, Task};
use purlin_interfaces::{Handle, Imported, Need, Resources, Tier};
use wgpu::naga;

use crate::faults::attempt;
use crate::pipelines::{Pipelines, Style, mesh_source};

const SIGNATURE: &str = "fn shade(surface: Surface, fragment: Fragment) -> Surface";

/// The text of a file that has been found to compile.
struct Shader(String);

fn compile(text: &str) -> Result<()> {
    let source = mesh_source(text);
    let fault = |what: String, place: Option<naga::SourceLocation>| match place
        .filter(|place| (place.offset as usize) <= text.len())
    {
        Some(place) => Error::new(format!("line {}: {what}", place.line_number)),
        None => {
            Error::new(what).help(format!("it must define `{SIGNATURE}`, and use no name that the mesh shader has"))
        }
    };
    let module = naga::front::wgsl::parse_str(&source)
        .map_err(|error| fault(error.message().into(), error.location(&source)))?;
    let mut validator =
        naga::valid::Validator::new(naga::valid::ValidationFlags::all(), naga::valid::Capabilities::default());
    validator.validate(&module).map(drop).map_err(|error| {
        let causes = std::iter::successors(Some(error.as_inner() as &dyn std::error::Error), |error| error.source());
        let place = error.spans().last().map(|(span, _)| span.location(&source));
        fault(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "), place)
    })
}

/// The module that imports `.wgsl` files, which give materials a look of their own.
pub struct Shaders(Arc<dyn Resources>);

impl Module for Shaders {
    const NAME: &str = "shaders";
    const IMPORTS: &[&str] = &["wgsl"];

    fn start(platform: &mut Platform) -> Result<Self> {
        let resources = platform.service::<dyn Resources>()?;
        resources.register(Self::IMPORTS, |bytes, _| {
            let text = std::str::from_utf8(&bytes)?.trim_start_matches('\u{feff}');
            compile(text).map(|()| Imported::new(Shader(text.into()), bytes.len()))
        });
        Ok(Self(resources))
    }

    fn load(&mut self, file: &AssetPath) -> Result<Box<dyn Loading>> {
        Ok(self.0.request(file, Need::urgent(Tier::Ram)))
    }
}

const STYLES: [Style; 3] = [Style::Any, Style::Solid, Style::Blended];

/// One for each of those, with their number of samples.
type Built = ([wgpu::RenderPipeline; 3], u32);

/// One file's pipelines. They are built in the background, and the last ones serve meanwhile.
pub(crate) struct Custom {
    file: Handle<Shader>,
    begun: Option<(Arc<Shader>, u32)>,
    building: Option<JoinHandle<Result<Built>>>,
    built: Option<Built>,
}

impl Custom {
    pub fn new(resources: &dyn Resources, path: &AssetPath) -> Self {
        Self { file: Handle::load(resources, path), begun: None, building: None, built: None }
    }

    pub fn refresh<S>(&mut self, pipelines: &Arc<Pipelines>, may_wait: bool, task: &Task<S>) {
        let is_begun = |shader| {
            self.begun.as_ref().is_some_and(|begun| Arc::ptr_eq(&begun.0, shader) && begun.1 == pipelines.samples)
        };
        match self.file.get(task) {
            Ok(Some(shader)) if self.building.is_none() && !is_begun(&shader) => {
                self.begun = Some((shader.clone(), pipelines.samples));
                let pipelines = pipelines.clone();
                // A shader that compiles may still not fit the pipeline, which is no fault of the device.
                let build = move || {
                    attempt(&pipelines.maker.device, || (pipelines.for_meshes(&shader.0, STYLES), pipelines.samples))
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

    pub fn pipeline(&self, style: Style, samples: u32) -> Option<&wgpu::RenderPipeline> {
        let ([opaque, solid, blended], _) = self.built.as_ref().filter(|built| built.1 == samples)?;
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
