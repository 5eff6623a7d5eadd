// What every shader knows. All positions are relative to the eye.

struct Lamp {
    // Its position, and its range; or for a directional lamp the way towards it, and 0.
    place: vec4f,
    // With the scale and the offset of a spot's cone in `w`.
    color: vec4f,
    axis: vec4f,
    // Its first layer of the lamps' shadow map, or -1; the tangent of half a layer's angle; whether it has six layers;
    // and the width of a texel as a share of half a layer's.
    shadow: vec4f,
}

struct Globals {
    camera: mat4x4f,
    rays: mat4x4f,
    to_light: mat4x4f,
    // The middle of each cascade as the sun sees it, and 1 / its radius.
    cascades: array<vec4f, 3>,
    // The eye's position, in two parts.
    eye_high: vec4f,
    eye_low: vec4f,
    // The way towards the sun, and the width of a shadow texel as a share of a cascade's radius.
    sun: vec4f,
    // With the number of lamps, the ambient light, and 1 / the distance of the fog in `w`.
    sunlight: vec4f,
    sky: vec4f,
    haze: vec4f,
    // The picture's width and height, the exposure, and which tone mapping.
    picture: vec4f,
    backdrop: vec4f,
    // With the strength of the bloom in `y`, the number of viewports in `z`, and their first player in `w`.
    time: vec4f,
    // The scene's `ShaderParameters`.
    parameters: vec4f,
    lamps: array<Lamp, 32>,
}

@group(0) @binding(0) var<uniform> globals: Globals;

fn sky_at(direction: vec3f) -> vec3f {
    return mix(globals.haze.rgb, globals.sky.rgb, sqrt(saturate(direction.y * 2.0)));
}

fn fog_at(position: vec3f) -> f32 {
    return smoothstep(0.35, 1.0, length(position) * globals.haze.w);
}

fn toned(light: vec3f) -> vec3f {
    let color = light * globals.picture.z;
    // Neutral: colours stay as they are up to a knee, and what is brighter bends towards white.
    let peak = max(max(color.r, color.g), max(color.b, 1e-6));
    let over = max(peak - 0.8, 0.0);
    let bent = peak - over + 0.2 * over / (over + 0.2);
    let neutral = mix(color * (bent / peak), vec3f(bent), over * over / (over * over + 12.0));
    // Filmic: a toe and a long shoulder on each channel.
    let filmic = color * (color + 0.12) / (color * (color + 0.55) + 0.2);
    return select(select(color, neutral, globals.picture.w > 0.5), filmic, globals.picture.w > 1.5);
}
