//! Painting the texels of a part that lie within a ball.

use std::collections::HashMap;

use purlin_interfaces::glam::{IVec2, Mat2, Vec2, Vec3};
use purlin_interfaces::{Encoding, Image, Part, Texture, Wrap};

use super::{Effect, Mark, corners_of};

/// A triangle is painted over at most this many texels each way, however often its texture repeats.
const MAX_SPAN: f32 = 2048.0;

fn wrapped(texel: i32, size: i32, wrap: Wrap) -> i32 {
    match wrap {
        Wrap::Repeat => texel.rem_euclid(size),
        Wrap::Clamp => texel.clamp(0, size - 1),
        Wrap::Mirror => texel.rem_euclid(2 * size).min(2 * size - 1 - texel.rem_euclid(2 * size)),
    }
}

/// Calls `cover` with each texel of a triangle that the mark reaches, and how much of it. `texels` are
/// where its corners are in the texture.
fn rasterise(mark: &Mark, corners: [Vec3; 3], texels: [Vec2; 3], mut cover: impl FnMut(IVec2, f32)) {
    let Some(to_weights) = Mat2::from_cols(texels[1] - texels[0], texels[2] - texels[0]).try_inverse() else { return };
    let along = |weights: Vec2| (corners[1] - corners[0]) * weights.x + (corners[2] - corners[0]) * weights.y;
    // How far one texel across and one down go in the world, and the way back from a place.
    let (across, down, way) = (along(to_weights.x_axis), along(to_weights.y_axis), mark.at.as_vec3() - corners[0]);
    let products = Mat2::from_cols_array(&[across.dot(across), across.dot(down), across.dot(down), down.dot(down)]);
    let Some(back) = products.try_inverse() else { return };
    let middle = texels[0] + back * Vec2::new(way.dot(across), way.dot(down));
    let reach =
        (Vec2::new(back.x_axis.x, back.y_axis.y).map(f32::sqrt) * mark.radius + 1.0).min(Vec2::splat(MAX_SPAN / 2.0));
    let from = (middle - reach).max(texels[0].min(texels[1]).min(texels[2]) - 1.0).floor().as_ivec2();
    let to = (middle + reach).min(texels[0].max(texels[1]).max(texels[2]) + 1.0).floor().as_ivec2();
    // Texels that an edge runs through are painted too, or filtering would leave a seam.
    let (rows, width) = (to_weights.transpose(), across.length().midpoint(down.length()));
    let bleed = Vec3::new(rows.x_axis.length(), rows.y_axis.length(), (rows.x_axis + rows.y_axis).length()) * 0.71;
    for texel in (from.y..=to.y).flat_map(|y| (from.x..=to.x).map(move |x| IVec2::new(x, y))) {
        let weights = to_weights * (texel.as_vec2() + 0.5 - texels[0]);
        let share = ((mark.radius - along(weights).distance(way)) / width + 0.5).min(1.0);
        if share > 0.0 && weights.extend(1.0 - weights.element_sum()).cmpge(-bleed).all() {
            cover(texel, share);
        }
    }
}

/// `image` is the part's colour map as it was baked, in RGBA.
pub(crate) fn painted(image: &Image, part: &Part, map: &Texture, marks: &[Mark]) -> Option<Image> {
    let (size, pixels) = image.levels().next()?;
    let (mut pixels, [width, height]) = (pixels.to_vec(), size.map(|side| side as i32));
    let uvs = if map.second_uvs { &part.mesh.second_uvs } else { &part.mesh.uvs };
    let texel_of = |index: u32| {
        map.transform.transform_point2(uvs.get(index as usize).copied().unwrap_or_default())
            * IVec2::new(width, height).as_vec2()
    };
    for mark in marks {
        let Effect::Paint(color) = mark.effect else { continue };
        // A texel that two triangles share is painted once.
        let mut shares = HashMap::<usize, f32>::new();
        for &triangle in part.mesh.triangles().iter().filter(|&&it| mark.is_near(corners_of(part, it))) {
            rasterise(mark, corners_of(part, triangle), triangle.map(texel_of), |texel, share| {
                let [x, y] = [wrapped(texel.x, width, map.wrap[0]), wrapped(texel.y, height, map.wrap[1])];
                let known = shares.entry(y as usize * width as usize + x as usize).or_default();
                *known = known.max(share);
            });
        }
        let encoded = color.truncate().clamp(Vec3::ZERO, Vec3::ONE).powf(1.0 / 2.2) * 255.0;
        for (texel, share) in shares {
            for (channel, new) in pixels[4 * texel..][..3].iter_mut().zip(encoded.to_array()) {
                *channel =
                    (f32::from(*channel) + (new - f32::from(*channel)) * share * color.w.clamp(0.0, 1.0)).round() as u8;
            }
        }
    }
    Image::new(size, Encoding::Rgba, pixels)
}
