// All positions are relative to the eye.

struct Globals {
    camera: mat4x4f,
    rays: mat4x4f,
    light: mat4x4f,
    // The direction towards the sun, and the width of a shadow texel.
    sun: vec4f,
    sky: vec4f,
    picture: vec4f,
}

struct Material {
    color: vec4f,
    alpha_cutoff: vec4f,
}

@group(0) @binding(0) var<uniform> globals: Globals;
@group(0) @binding(1) var shadow_map: texture_depth_2d;
@group(0) @binding(2) var shadow_sampler: sampler_comparison;
@group(0) @binding(3) var glyphs: texture_2d<f32>;
@group(1) @binding(0) var<uniform> material: Material;
@group(1) @binding(1) var color_map: texture_2d<f32>;
@group(1) @binding(2) var color_sampler: sampler;

const SUNLIGHT = vec3f(1.0, 0.93, 0.8);
const HAZE = vec3f(0.78, 0.84, 0.9);
const GROUND_BOUNCE = vec3f(0.17, 0.16, 0.13);

struct Vertex {
    @location(0) position: vec3f,
    @location(1) normal: vec3f,
    @location(2) uv: vec2f,
    @location(3) color: vec4f,
    @location(4) row_x: vec4f,
    @location(5) row_y: vec4f,
    @location(6) row_z: vec4f,
    @location(7) tint: vec4f,
}

struct Surface {
    @builtin(position) clip: vec4f,
    @location(0) position: vec3f,
    @location(1) normal: vec3f,
    @location(2) uv: vec2f,
    @location(3) color: vec4f,
}

fn placed(in: Vertex) -> vec4f {
    let point = vec4f(in.position, 1.0);
    return vec4f(dot(in.row_x, point), dot(in.row_y, point), dot(in.row_z, point), 1.0);
}

@vertex
fn place_for_shadow(in: Vertex) -> @builtin(position) vec4f {
    return globals.light * placed(in);
}

@vertex
fn place(in: Vertex) -> Surface {
    let position = placed(in);
    // The cofactors turn normals rightly under any scale, up to a length and a sign.
    let x = in.row_x.xyz;
    let y = in.row_y.xyz;
    let z = in.row_z.xyz;
    let turned = vec3f(dot(cross(y, z), in.normal), dot(cross(z, x), in.normal), dot(cross(x, y), in.normal));
    let normal = turned * inverseSqrt(max(dot(turned, turned), 1e-36));
    return Surface(globals.camera * position, position.xyz, normal, in.uv, in.color * in.tint);
}

fn sunlit(position: vec3f, normal: vec3f) -> f32 {
    let seen = (globals.light * vec4f(position + normal * globals.sun.w * 1.5, 1.0)).xyz;
    let uv = seen.xy * vec2f(0.5, -0.5) + 0.5;
    let step = 0.5 / vec2f(textureDimensions(shadow_map));
    let depth = seen.z - 0.0002;
    let lit = textureSampleCompareLevel(shadow_map, shadow_sampler, uv + step, depth)
        + textureSampleCompareLevel(shadow_map, shadow_sampler, uv - step, depth);
    let outside = max(max(abs(seen.x), abs(seen.y)), abs(seen.z * 2.0 - 1.0));
    return mix(lit * 0.5, 1.0, smoothstep(0.97, 1.0, outside));
}

@fragment
fn shade(in: Surface) -> @location(0) vec4f {
    let base = textureSample(color_map, color_sampler, in.uv) * material.color * in.color;
    // The triangle's own normal, on the side that is seen.
    var facet = normalize(cross(dpdx(in.position), dpdy(in.position)));
    facet *= -sign(dot(facet, in.position));
    if base.a < material.alpha_cutoff.x {
        discard;
    }
    var normal = facet;
    if dot(in.normal, in.normal) > 0.01 {
        normal = normalize(in.normal) * select(-1.0, 1.0, dot(in.normal, facet) >= 0.0);
    }
    let direct = SUNLIGHT * max(dot(normal, globals.sun.xyz), 0.0) * sunlit(in.position, facet);
    let ambient = mix(GROUND_BOUNCE, mix(globals.sky.rgb, HAZE, 0.6) * 0.5, normal.y * 0.5 + 0.5);
    let glint = 0.12 * pow(max(dot(normal, normalize(globals.sun.xyz - normalize(in.position))), 0.0), 32.0);
    return vec4f(base.rgb * (ambient + direct) + glint * direct, 1.0);
}

struct Ray {
    @builtin(position) clip: vec4f,
    @location(0) direction: vec3f,
}

// One triangle over the whole picture, infinitely far away.
@vertex
fn cover(@builtin(vertex_index) index: u32) -> Ray {
    let corner = vec2f(f32(index & 1u), f32(index >> 1u)) * 4.0 - 1.0;
    return Ray(vec4f(corner, 0.0, 1.0), (globals.rays * vec4f(corner, 1.0, 0.0)).xyz);
}

@fragment
fn paint_sky(in: Ray) -> @location(0) vec4f {
    return vec4f(mix(HAZE, globals.sky.rgb, sqrt(saturate(normalize(in.direction).y * 2.0))), 1.0);
}

struct Quad {
    @builtin(position) clip: vec4f,
    @location(0) texel: vec2f,
    @location(1) color: vec4f,
}

@vertex
fn place_quad(
    @builtin(vertex_index) index: u32,
    @location(0) corner: vec2f,
    @location(1) size: vec2f,
    @location(2) source: vec2f,
    @location(3) color: vec4f,
) -> Quad {
    // The bits are the x and the y of the six corners of two triangles.
    let along = vec2f(f32((0x32u >> index) & 1u), f32((0x2Cu >> index) & 1u)) * size;
    let clip = ((corner + along) / globals.picture.xy * 2.0 - 1.0) * vec2f(1.0, -1.0);
    return Quad(vec4f(clip, 1.0, 1.0), select(source + along, source, source.x < 0.0), color);
}

@fragment
fn paint_quad(in: Quad) -> @location(0) vec4f {
    let coverage = select(textureLoad(glyphs, vec2i(max(in.texel, vec2f(0.0))), 0).r, 1.0, in.texel.x < -0.5);
    return vec4f(in.color.rgb, in.color.a * coverage);
}
