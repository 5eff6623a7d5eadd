//! From a file's channels to left and right, by ITU-R BS.775: the centre goes to both sides and each surround
//! channel to its own, all 3 dB down, and the low-frequency channel is left out.

use std::f32::consts::FRAC_1_SQRT_2;

use purlin_interfaces::glam::Vec2;
use symphonia::core::audio::Channels;

/// What each channel gives to the left and the right. Without `is_named`, only their count is known.
pub(crate) fn gains(mut channels: Channels, is_named: bool) -> Vec<Vec2> {
    let corners = Channels::FRONT_LEFT | Channels::FRONT_RIGHT | Channels::REAR_LEFT | Channels::REAR_RIGHT;
    match channels.count() {
        0 | 1 => return vec![Vec2::ONE],
        2 => return vec![Vec2::X, Vec2::Y],
        4 if !is_named => channels = corners,
        5 if !is_named => channels = corners | Channels::FRONT_CENTRE,
        _ => {}
    }
    let left = Channels::REAR_LEFT
        | Channels::SIDE_LEFT
        | Channels::FRONT_LEFT_CENTRE
        | Channels::TOP_FRONT_LEFT
        | Channels::TOP_REAR_LEFT;
    let right = Channels::REAR_RIGHT
        | Channels::SIDE_RIGHT
        | Channels::FRONT_RIGHT_CENTRE
        | Channels::TOP_FRONT_RIGHT
        | Channels::TOP_REAR_RIGHT;
    let gain = |channel| match channel {
        Channels::FRONT_LEFT => Vec2::X,
        Channels::FRONT_RIGHT => Vec2::Y,
        Channels::FRONT_CENTRE => Vec2::splat(FRAC_1_SQRT_2),
        Channels::LFE1 | Channels::LFE2 => Vec2::ZERO,
        _ if left.contains(channel) => Vec2::X * FRAC_1_SQRT_2,
        _ if right.contains(channel) => Vec2::Y * FRAC_1_SQRT_2,
        // The other centres are surround channels that both sides share.
        _ => Vec2::splat(0.5),
    };
    channels.iter().map(gain).collect()
}
