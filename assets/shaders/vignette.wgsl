// Darkens the corners of each player's part of the screen, and reddens them by `parameters.x` and `.y` when that hero is hurt.
fn post(pixel: Pixel) -> vec3f {
    let across = pixel.uv.x * f32(pixel.viewports);
    let edge = smoothstep(0.3, 0.75, length(vec2f(fract(across), pixel.uv.y) - 0.5));
    let pain = select(pixel.parameters.x, pixel.parameters.y, pixel.player + u32(across) > 0u);
    let seam = select(1.0, step(1.5, abs(pixel.uv.x - 0.5) * pixel.size.x), pixel.viewports > 1u);
    return mix(pixel.color, vec3f(0.5 * pain, 0.0, 0.0), edge * (0.6 + 0.3 * pain)) * seam;
}
