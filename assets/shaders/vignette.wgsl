// Darkens the corners of each half of the screen, and reddens them by `parameters.x` and `.y` when its hero is hurt.
fn post(pixel: Pixel) -> vec3f {
    let within = vec2f(fract(pixel.uv.x * 2.0), pixel.uv.y) - 0.5;
    let edge = smoothstep(0.3, 0.75, length(within));
    let pain = select(pixel.parameters.x, pixel.parameters.y, pixel.uv.x > 0.5);
    let seam = step(1.5, abs(pixel.uv.x - 0.5) * pixel.size.x);
    return mix(pixel.color, vec3f(0.5 * pain, 0.0, 0.0), edge * (0.6 + 0.3 * pain)) * seam;
}
