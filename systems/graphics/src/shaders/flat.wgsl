// What is no mesh: the sky, lines, sprites and the overlay.

@group(1) @binding(0) var picture: texture_2d<f32>;
@group(1) @binding(1) var picture_sampler: sampler;

struct Flat {
    @builtin(position) clip: vec4f,
    @location(0) at: vec3f,
    @location(1) color: vec4f,
}

// The bits are the x and the y of the six corners of two triangles.
fn corner_of_square(index: u32) -> vec2f {
    return vec2f(f32((0x32u >> index) & 1u), f32((0x2Cu >> index) & 1u));
}

// One triangle over the whole picture, infinitely far away.
@vertex
fn cover(@builtin(vertex_index) index: u32) -> Flat {
    let corner = vec2f(f32(index & 1u), f32(index >> 1u)) * 4.0 - 1.0;
    return Flat(vec4f(corner, 0.0, 1.0), (globals.rays * vec4f(corner, 1.0, 0.0)).xyz, vec4f(1.0));
}

@fragment
fn paint_sky(in: Flat) -> @location(0) vec4f {
    return vec4f(mix(toned(sky_at(normalize(in.at))), globals.backdrop.rgb, globals.backdrop.a), 1.0);
}

@vertex
fn place_line(@location(0) position: vec4f, @location(1) color: vec4f) -> Flat {
    return Flat(globals.camera * vec4f(position.xyz, 1.0), vec3f(0.0), vec4f(color.rgb * color.a, color.a));
}

@vertex
fn place_sprite(@builtin(vertex_index) index: u32, @location(0) disc: vec4f, @location(1) color: vec4f) -> Flat {
    let corner = corner_of_square(index) * 2.0 - 1.0;
    let position = disc.xyz + (normalize(globals.rays[0].xyz) * corner.x + normalize(globals.rays[1].xyz) * corner.y) * disc.w;
    return Flat(globals.camera * vec4f(position, 1.0), vec3f(corner, 0.0), color * (1.0 - fog_at(disc.xyz)));
}

@fragment
fn paint_disc(in: Flat) -> @location(0) vec4f {
    let inside = saturate(1.0 - dot(in.at, in.at));
    return in.color * inside * inside;
}

struct Quad {
    @builtin(position) clip: vec4f,
    @location(0) at: vec2f,
    @location(1) color: vec4f,
    @location(2) @interpolate(flat, either) shape: vec4f,
}

// `shape.w` is 0 for a solid quad, 1 for a glyph and 2 for an image. For those two, `source` is the rectangle in the
// picture. For a solid one it is in pixels from the middle of its box, and `shape` has half that box and its corners' radius.
@vertex
fn place_quad(
    @builtin(vertex_index) index: u32,
    @location(0) rectangle: vec4f,
    @location(1) source: vec4f,
    @location(2) color: vec4f,
    @location(3) shape: vec4f,
) -> Quad {
    let corner = corner_of_square(index);
    let clip = ((rectangle.xy + corner * rectangle.zw) / globals.picture.xy * 2.0 - 1.0) * vec2f(1.0, -1.0);
    return Quad(vec4f(clip, 1.0, 1.0), source.xy + corner * source.zw, color, shape);
}

@fragment
fn paint_quad(in: Quad) -> @location(0) vec4f {
    let read = textureSample(picture, picture_sampler, in.at);
    let outside = length(max(abs(in.at) - in.shape.xy + in.shape.z, vec2f(0.0))) - in.shape.z;
    let solid = select(1.0, saturate(0.5 - outside), in.shape.z > 0.0);
    return in.color * select(vec4f(1.0, 1.0, 1.0, select(solid, read.r, in.shape.w > 0.5)), read, in.shape.w > 1.5);
}
