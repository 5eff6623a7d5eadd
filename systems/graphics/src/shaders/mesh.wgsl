// Meshes: placing, bending and lighting them. A function `shade` is added to this. Its file may use any name that
// was free when it was written, so a new one here starts with `purlin_`.

// False for what has no map but of colour, no skin and no morph targets.
override RICH = true;
// False where the rasteriser culls the backs and nothing is cut out, so that depth is tested early.
override DISCARDS = true;
// True in the pass that draws the solid part of what is blended, so that it hides what is behind it.
override ONLY_SOLID = false;

const NONE = 0xFFFFFFFFu;
const PI = 3.14159265;

struct Instance {
    rows: array<vec4f, 3>,
    high: vec3f,
    // Where its pose starts in the palette.
    pose: u32,
    color: vec4f,
    // Its glow; its metal and roughness, or below 0 for the material's; and whether it has two sides.
    finish: vec4f,
    parameters: vec4f,
}

struct Part {
    rows: array<vec4f, 3>,
    color: vec4f,
    // With the alpha cutoff in `w`.
    emissive: vec4f,
    // Metal, roughness, the normal map's scale and the occlusion map's strength.
    factors: vec4f,
    // For each map: a 2×2 matrix; then an offset, which coordinates it uses, and 0 if it is not there,
    // 1 if it is read as sRGB, or 2 if it is read as it is.
    maps: array<vec4f, 10>,
    // In a pose: its node, its first joint and its first weight. Then its morph targets.
    rig: vec4u,
    // The vertices in `extras`, and whether it is unlit, has two sides, and is blended.
    flags: vec4u,
}

@group(0) @binding(1) var<storage> instances: array<Instance>;
@group(0) @binding(2) var<storage> palette: array<vec4f>;
@group(0) @binding(3) var shadow_map: texture_depth_2d_array;
@group(0) @binding(4) var shadow_sampler: sampler_comparison;
@group(0) @binding(5) var purlin_lamp_map: texture_depth_2d_array;
@group(1) @binding(0) var<uniform> part: Part;
// Three for each vertex: its tangent; its second coordinates and its joints; and their shares. Then
// three for each vertex of each morph target.
@group(1) @binding(1) var<storage> extras: array<vec4u>;
@group(1) @binding(2) var color_map: texture_2d<f32>;
@group(1) @binding(3) var color_sampler: sampler;
@group(1) @binding(4) var finish_map: texture_2d<f32>;
@group(1) @binding(5) var finish_sampler: sampler;
@group(1) @binding(6) var normal_map: texture_2d<f32>;
@group(1) @binding(7) var normal_sampler: sampler;
@group(1) @binding(8) var occlusion_map: texture_2d<f32>;
@group(1) @binding(9) var occlusion_sampler: sampler;
@group(1) @binding(10) var emissive_map: texture_2d<f32>;
@group(1) @binding(11) var emissive_sampler: sampler;

struct Corner {
    @builtin(vertex_index) index: u32,
    @location(0) position: vec3f,
    @location(1) normal: vec3f,
    @location(2) uv: vec2f,
    @location(3) color: vec4f,
    @location(4) slot: u32,
}

struct Placed {
    @builtin(position) clip: vec4f,
    @location(0) position: vec3f,
    @location(1) normal: vec3f,
    @location(2) tangent: vec4f,
    @location(3) uvs: vec4f,
    @location(4) color: vec4f,
    @location(5) local: vec3f,
    // The instance's finish, with in `w` the side that is the front, times 2 if both are drawn.
    @location(6) @interpolate(flat, either) finish: vec4f,
    @location(7) @interpolate(flat, either) parameters: vec4f,
}

fn posed(at: u32) -> mat3x4f {
    return mat3x4f(palette[at], palette[at + 1u], palette[at + 2u]);
}

fn extra(at: u32) -> vec4f {
    return bitcast<vec4f>(extras[at]);
}

fn place_corner(in: Corner) -> Placed {
    let instance = instances[in.slot];
    var position = in.position;
    var normal = in.normal;
    var tangent = vec4f(0.0);
    var uvs = in.uv.xyxy;
    var own = mat3x4f(part.rows[0], part.rows[1], part.rows[2]);
    if RICH {
        let is_posed = instance.pose != NONE;
        if is_posed && part.rig.x != NONE {
            own = posed(instance.pose + 3u * part.rig.x);
        }
        if part.flags.x != 0u {
            tangent = extra(3u * in.index);
            uvs = vec4f(in.uv, extra(3u * in.index + 1u).xy);
            for (var morph = 0u; is_posed && morph < part.rig.w; morph++) {
                let weight = palette[instance.pose + (part.rig.z + morph) / 4u][(part.rig.z + morph) % 4u];
                let at = 3u * (part.flags.x * (morph + 1u) + in.index);
                position += extra(at).xyz * weight;
                normal += extra(at + 1u).xyz * weight;
                tangent += extra(at + 2u) * weight;
            }
            if is_posed && part.rig.y != NONE {
                let pairs = extras[3u * in.index + 1u].zw;
                let joints = instance.pose + 3u * (part.rig.y + vec4u(pairs & vec2u(0xFFFFu), pairs >> vec2u(16u)).xzyw);
                let shares = extra(3u * in.index + 2u);
                own = posed(joints.x) * shares.x + posed(joints.y) * shares.y + posed(joints.z) * shares.z
                    + posed(joints.w) * shares.w;
            }
        }
    }
    // A matrix here holds rows, so a vector goes on its left.
    let rows = mat4x4f(own[0], own[1], own[2], vec4f(0.0, 0.0, 0.0, 1.0))
        * mat3x4f(instance.rows[0], instance.rows[1], instance.rows[2]);
    let placed = vec4f(position, 1.0) * rows - globals.eye_low.xyz + (instance.high - globals.eye_high.xyz);
    // The cofactors turn normals rightly under any scale, up to a length and a sign.
    let cofactors = mat3x3f(cross(rows[1].xyz, rows[2].xyz), cross(rows[2].xyz, rows[0].xyz), cross(rows[0].xyz, rows[1].xyz));
    let side = select(1.0, -1.0, dot(rows[0].xyz, cofactors[0]) < 0.0);
    let turned = normal * cofactors * side;
    let sides = select(1.0, 2.0, part.flags.z != 0u || instance.finish.w > 0.5);
    return Placed(
        vec4f(placed, 1.0),
        placed,
        turned * inverseSqrt(max(dot(turned, turned), 1e-36)),
        vec4f(vec4f(tangent.xyz, 0.0) * rows, tangent.w * side),
        uvs,
        in.color * instance.color * part.color,
        position,
        vec4f(instance.finish.xyz, side * sides),
        instance.parameters,
    );
}

@vertex
fn place(in: Corner) -> Placed {
    var placed = place_corner(in);
    placed.clip = globals.camera * placed.clip;
    return placed;
}

// The cascade is in the top two bits of the slot.
@vertex
fn place_for_shadow(corner: Corner) -> Placed {
    var in = corner;
    in.slot &= 0x3FFFFFFFu;
    var placed = place_corner(in);
    let seen = in_cascade((globals.to_light * placed.clip).xyz, corner.slot >> 30u);
    // What is nearer to the sun than the cascade reaches is laid flat on its near side.
    placed.clip = vec4f(seen.xy, max(seen.z, 0.0), 1.0);
    return placed;
}

fn in_cascade(as_sun_sees: vec3f, cascade: u32) -> vec3f {
    let at = (as_sun_sees - globals.cascades[cascade].xyz) * globals.cascades[cascade].w;
    return vec3f(at.xy, 0.9 - at.z / 12.0);
}

fn uv_for(map: u32, uvs: vec4f) -> vec2f {
    let offset = part.maps[2u * map + 1u];
    let uv = select(uvs.xy, uvs.zw, offset.z > 0.5);
    return part.maps[2u * map].xy * uv.x + part.maps[2u * map].zw * uv.y + offset.xy;
}

fn has(map: u32) -> bool {
    return part.maps[2u * map + 1u].w > 0.5;
}

// A map that holds numbers, and is not marked so, is read as sRGB. That is undone.
fn numbers(map: u32, read: vec4f) -> vec3f {
    let undone = select(1.055 * pow(read.rgb, vec3f(1.0 / 2.4)) - 0.055, read.rgb * 12.92, read.rgb < vec3f(0.0031308));
    return select(undone, read.rgb, part.maps[2u * map + 1u].w > 1.5);
}

@fragment
fn cut_shadow(in: Placed) {
    if textureSample(color_map, color_sampler, uv_for(0u, in.uvs)).a * in.color.a < max(part.emissive.w, 0.5 * f32(part.flags.w)) {
        discard;
    }
}

fn sunlit(position: vec3f, facet: vec3f) -> f32 {
    let as_sun_sees = (globals.to_light * vec4f(position, 1.0)).xyz;
    let in_first = all(abs(as_sun_sees - globals.cascades[0].xyz) * globals.cascades[0].w < vec3f(0.98));
    let in_second = all(abs(as_sun_sees - globals.cascades[1].xyz) * globals.cascades[1].w < vec3f(0.98));
    let cascade = select(select(2u, 1u, in_second), 0u, in_first);
    let lifted = (globals.to_light * vec4f(facet, 0.0)).xyz * (1.7 * globals.sun.w / globals.cascades[cascade].w);
    let seen = in_cascade(as_sun_sees + lifted, cascade);
    let uv = seen.xy * vec2f(0.5, -0.5) + 0.5;
    let step = globals.sun.w / 4.0;
    let depth = seen.z - globals.sun.w / 12.0;
    let lit = textureSampleCompareLevel(shadow_map, shadow_sampler, uv + step, cascade, depth)
        + textureSampleCompareLevel(shadow_map, shadow_sampler, uv - step, cascade, depth);
    let outside = max(max(abs(seen.x), abs(seen.y)), abs(seen.z - 0.9) * 12.0);
    return mix(lit * 0.5, 1.0, smoothstep(0.98, 1.0, outside));
}

// How much of a lamp's light gets to a point. The layers look the ways that `lamps.rs` has them look.
fn purlin_lamplit(lamp: Lamp, position: vec3f, facet: vec3f) -> f32 {
    let texel = distance(position, lamp.place.xyz) * lamp.shadow.y * lamp.shadow.w;
    let offset = position + facet * 1.5 * texel - lamp.place.xyz;
    var ahead = lamp.axis.xyz;
    var layer = i32(lamp.shadow.x);
    if lamp.shadow.z > 0.5 {
        let size = abs(offset);
        let axis = select(select(2, 1, size.y > size.z), 0, size.x > max(size.y, size.z));
        ahead = sign(offset) * vec3f(vec3i(axis) == vec3i(0, 1, 2));
        layer += 2 * axis + i32(ahead.x + ahead.y + ahead.z < 0.0);
    }
    let right = normalize(cross(ahead, select(vec3f(0.0, 1.0, 0.0), vec3f(0.0, 0.0, 1.0), abs(ahead.y) > 0.99)));
    let along = max(dot(offset, ahead), 1e-4);
    let uv = vec2f(dot(offset, right), -dot(offset, cross(right, ahead))) / (2.0 * along * lamp.shadow.y) + 0.5;
    // Its near plane is at a thousandth of its range.
    let depth = (1.0 - 0.001 * lamp.place.w / max(along - texel, 1e-4)) / 0.999;
    let step = lamp.shadow.w / 4.0;
    return 0.5 * (textureSampleCompareLevel(purlin_lamp_map, shadow_sampler, uv + step, layer, depth)
        + textureSampleCompareLevel(purlin_lamp_map, shadow_sampler, uv - step, layer, depth));
}

// What a material's own `shade` gets, and may change.
struct Surface {
    color: vec4f,
    normal: vec3f,
    metallic: f32,
    roughness: f32,
    occlusion: f32,
    emissive: vec3f,
}

struct Fragment {
    // From the eye, and in the mesh's own space.
    position: vec3f,
    local: vec3f,
    uv: vec2f,
    // Game time in seconds. It starts over every hour.
    time: f32,
    // The object's `ShaderParameters`.
    parameters: vec4f,
}

// What goes towards the eye of the light that comes from one way: GGX, with Smith's masking.
fn reflected(surface: Surface, to_eye: vec3f, to_light: vec3f) -> vec3f {
    let middle = normalize(to_eye + to_light);
    let facing = saturate(dot(surface.normal, to_light));
    let seen = max(dot(surface.normal, to_eye), 1e-3);
    let width = surface.roughness * surface.roughness;
    let along = saturate(dot(surface.normal, middle));
    let spread = width / (along * along * (width * width - 1.0) + 1.0);
    let masking = 0.5 / mix(2.0 * facing * seen, facing + seen, width);
    let fresnel = mix(mix(vec3f(0.04), surface.color.rgb, surface.metallic), vec3f(1.0), fifth(1.0 - saturate(dot(to_eye, middle))));
    return (surface.color.rgb * (1.0 - surface.metallic) * (1.0 - fresnel) + fresnel * spread * spread * masking) * facing / PI;
}

fn fifth(x: f32) -> f32 {
    return x * x * x * x * x;
}

// The sky and the ground, blurred from not at all (0) to over a whole half of them (1).
fn surroundings(direction: vec3f, blur: f32) -> vec3f {
    let above = mix(globals.haze.rgb, globals.sky.rgb, mix(saturate(direction.y), 0.4, blur));
    let width = 0.03 + blur;
    return mix(globals.haze.rgb * vec3f(0.4, 0.35, 0.27), above, saturate(direction.y / width * 0.5 + 0.5)) * globals.sky.w;
}

fn lit(surface: Surface, position: vec3f, facet: vec3f) -> vec3f {
    let to_eye = -normalize(position);
    var light = globals.sunlight.rgb * reflected(surface, to_eye, globals.sun.xyz) * sunlit(position, facet);
    for (var at = 0u; at < u32(globals.sunlight.w); at++) {
        let lamp = globals.lamps[at];
        let is_near = lamp.place.w > 0.0;
        let offset = select(lamp.place.xyz, lamp.place.xyz - position, is_near);
        let squared = max(dot(offset, offset), 1e-4);
        let way = offset * inverseSqrt(squared);
        let share = select(0.0, squared / (lamp.place.w * lamp.place.w), is_near);
        let cone = saturate(-dot(lamp.axis.xyz, way) * lamp.color.w + lamp.axis.w);
        var strength = saturate(1.0 - share * share) * cone * cone / squared;
        if lamp.shadow.x >= 0.0 && strength > 0.0 {
            strength *= purlin_lamplit(lamp, position, facet);
        }
        light += lamp.color.rgb * reflected(surface, to_eye, way) * strength;
    }
    let head_on = mix(vec3f(0.04), surface.color.rgb, surface.metallic);
    let grazing = max(vec3f(1.0 - surface.roughness), head_on);
    let fresnel = mix(head_on, grazing, fifth(1.0 - saturate(dot(surface.normal, to_eye))));
    let mirrored = surroundings(reflect(-to_eye, surface.normal), surface.roughness * surface.roughness) * fresnel;
    let scattered = surroundings(surface.normal, 1.0) * surface.color.rgb * (1.0 - surface.metallic) * (1.0 - fresnel);
    return light + (mirrored + scattered) * surface.occlusion + surface.emissive;
}

@fragment
fn paint(in: Placed, @builtin(front_facing) is_counter_clockwise: bool) -> @location(0) vec4f {
    let across = dpdx(in.position);
    let down = dpdy(in.position);
    // The triangle's own normal, on the side that is seen.
    var facet = normalize(cross(normalize(across), normalize(down)));
    facet *= -sign(dot(facet, in.position));
    let is_front = is_counter_clockwise == (in.finish.w > 0.0);
    let side = select(-1.0, 1.0, is_front);
    var surface = Surface(
        in.color * textureSample(color_map, color_sampler, uv_for(0u, in.uvs)),
        select(facet, normalize(in.normal) * side, dot(in.normal, in.normal) > 0.01),
        select(part.factors.x, in.finish.y, in.finish.y >= 0.0),
        select(part.factors.y, in.finish.z, in.finish.z >= 0.0),
        1.0,
        part.emissive.rgb,
    );
    if RICH {
        if has(1u) {
            let finish = numbers(1u, textureSample(finish_map, finish_sampler, uv_for(1u, in.uvs)));
            surface.roughness *= finish.g;
            surface.metallic *= finish.b;
        }
        if has(2u) {
            let uv = uv_for(2u, in.uvs);
            let bent = (numbers(2u, textureSample(normal_map, normal_sampler, uv)) * 2.0 - 1.0) * vec3f(part.factors.zz, 1.0);
            // With no tangents, the map's axes are found from how its coordinates run over the triangle.
            let front = surface.normal * side;
            let uv_across = dpdx(uv);
            let uv_down = dpdy(uv);
            let turn = sign(uv_across.x * uv_down.y - uv_across.y * uv_down.x);
            let has_tangent = abs(in.tangent.w) > 0.5;
            let rightwards = select((across * uv_down.y - down * uv_across.y) * turn, in.tangent.xyz, has_tangent);
            let upwards = (across * uv_down.x - down * uv_across.x) * turn;
            let level = rightwards - front * dot(front, rightwards);
            let tangent = level * inverseSqrt(max(dot(level, level), 1e-36));
            let hand = sign(select(dot(cross(front, tangent), upwards), in.tangent.w, has_tangent));
            surface.normal = normalize(tangent * bent.x + cross(front, tangent) * hand * bent.y + front * bent.z) * side;
        }
        if has(3u) {
            surface.occlusion = mix(1.0, numbers(3u, textureSample(occlusion_map, occlusion_sampler, uv_for(3u, in.uvs))).r, part.factors.w);
        }
        if has(4u) {
            surface.emissive *= textureSample(emissive_map, emissive_sampler, uv_for(4u, in.uvs)).rgb;
        }
    }
    surface.emissive += surface.color.rgb * in.finish.x;
    let opacity = in.color.a / max(part.color.a, 1e-6);
    surface = shade(surface, Fragment(in.position, in.local, in.uvs.xy, globals.time.x, in.parameters));
    surface.roughness = clamp(surface.roughness, 0.06, 1.0);
    if DISCARDS && (surface.color.a < part.emissive.w * opacity || !(is_front || abs(in.finish.w) > 1.5)) {
        discard;
    }
    let alpha = saturate(select(opacity, surface.color.a, part.flags.w != 0u));
    if ONLY_SOLID && alpha < 0.99 {
        discard;
    }
    let color = select(toned(lit(surface, in.position, facet)), surface.color.rgb, part.flags.y != 0u);
    return vec4f(mix(color, toned(globals.haze.rgb), fog_at(in.position)), alpha);
}

// Lines and points have no sides, so they are not lit.
@fragment
fn paint_thin(in: Placed) -> @location(0) vec4f {
    return vec4f((in.color * textureSample(color_map, color_sampler, uv_for(0u, in.uvs))).rgb + part.emissive.rgb, 1.0);
}
