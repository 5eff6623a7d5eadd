// What is done to the whole picture: bloom, tone mapping, and a function `post` that is added to this. Its file may use
// any name that was free when it was written, so one that is not meant for it starts with `purlin_`.

@group(1) @binding(0) var purlin_light: texture_2d<f32>;
@group(1) @binding(1) var purlin_sampler: sampler;
@group(2) @binding(0) var purlin_bloom: texture_2d<f32>;

// What `post` gets.
struct Pixel {
    // Linear RGB, after bloom and tone mapping.
    color: vec3f,
    // From (0, 0) at the top left to (1, 1), and the picture's size in pixels.
    uv: vec2f,
    size: vec2f,
    time: f32,
    parameters: vec4f,
    // How many there are, and the first player who has one.
    viewports: u32,
    player: u32,
}

struct purlin_Corner {
    @builtin(position) clip: vec4f,
    @location(0) uv: vec2f,
}

@vertex
fn purlin_cover(@builtin(vertex_index) index: u32) -> purlin_Corner {
    let uv = vec2f(f32(index & 1u), f32(index >> 1u)) * 2.0;
    return purlin_Corner(vec4f((uv * 2.0 - 1.0) * vec2f(1.0, -1.0), 1.0, 1.0), uv);
}

// A glint may be past what half a float holds.
fn purlin_read(uv: vec2f) -> vec3f {
    return clamp(textureSampleLevel(purlin_light, purlin_sampler, uv, 0.0).rgb, vec3f(0.0), vec3f(1e3));
}

// Four reads on the diagonals, so many texels out. Each is between texels, and so the mean of four.
fn purlin_blurred(uv: vec2f, texels: f32) -> vec3f {
    let step = texels / vec2f(textureDimensions(purlin_light));
    let other = vec2f(step.x, -step.y);
    return (purlin_read(uv + step) + purlin_read(uv - step) + purlin_read(uv + other) + purlin_read(uv - other)) / 4.0;
}

// What is brighter than white, at half the size.
@fragment
fn purlin_brightest(in: purlin_Corner) -> @location(0) vec4f {
    let light = purlin_blurred(in.uv, 1.0);
    let peak = max(max(light.r, light.g), max(light.b, 1e-4)) * globals.picture.z;
    return vec4f(light * (clamp(peak - 1.0, 0.0, 16.0) / peak), 1.0);
}

@fragment
fn purlin_halve(in: purlin_Corner) -> @location(0) vec4f {
    return vec4f(purlin_blurred(in.uv, 1.0), 1.0);
}

// It is blended over the next larger level.
@fragment
fn purlin_double(in: purlin_Corner) -> @location(0) vec4f {
    return vec4f(purlin_blurred(in.uv, 0.75), 0.65);
}

// The `color` of any other pixel.
fn color_at(uv: vec2f) -> vec3f {
    var light = purlin_read(uv);
    if globals.time.y > 0.0 {
        light += textureSampleLevel(purlin_bloom, purlin_sampler, uv, 0.0).rgb * globals.time.y;
    }
    return toned(light);
}

@fragment
fn purlin_finish(in: purlin_Corner) -> @location(0) vec4f {
    let time = globals.time;
    let pixel = Pixel(color_at(in.uv), in.uv, globals.picture.xy, time.x, globals.parameters, u32(time.z), u32(time.w));
    return vec4f(post(pixel), 1.0);
}
