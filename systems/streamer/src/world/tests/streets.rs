//! The height field, against rays.

use purlin::Rng;
use purlin_interfaces::glam::{Affine3A, Quat};
use purlin_interfaces::{Material, Model, Part, Shape};

use crate::world::map::Zones;
use crate::world::*;
use crate::{Bake, Layout};

/// Where along a ray it enters a box.
fn enters(from: Vec3, way: Vec3, [low, high]: [Vec3; 2]) -> Option<f32> {
    let (one, other) = ((low - from) / way, (high - from) / way);
    let (near, far) = (one.min(other).max_element(), one.max(other).min_element());
    (near <= far && far >= 0.0).then_some(near)
}

#[test]
fn rays_from_random_places_find_nothing_that_the_visible_set_leaves_out() {
    for seed in 0..3 {
        let (mut rng, mut layout) = (Rng::new(seed), Layout::default());
        (layout.zone, layout.detail, layout.view, layout.cell) = (16.0, 100.0, 200.0, 2.0);
        let (mut bake, offset) = (Bake::new("rays", layout).unwrap(), DVec3::new(-70.0, 0.0, 1e5 * seed as f64));
        // Houses that hide things, some on top of others and off the grid; and specks, some in the air.
        let mut boxes = Vec::new();
        for number in 0..700 {
            let is_house = number < 70;
            let size =
                Vec3::from([(); 3].map(|()| if is_house { rng.range(10.0..35.0) } else { rng.range(0.05..1.5) }));
            let lift = if rng.chance(0.15) { rng.range(0.0..35.0) } else { 0.0 };
            let low = Vec3::new(rng.range(0.0..260.0), lift, rng.range(0.0..260.0));
            let part = Part::new(
                Shape::Cuboid.mesh(),
                Material::default(),
                Affine3A::from_scale_rotation_translation(size, Quat::IDENTITY, size / 2.0),
            );
            bake.scenery(offset + DVec3::from(low), Some(&number.to_string()), (), move || {
                Ok(Model::of([part.clone()]))
            })
            .unwrap();
            if is_house {
                bake.occluder(offset + DVec3::from(low), offset + DVec3::from(low + size));
            }
            boxes.push([low, low + size]);
        }
        let folder = tempfile::tempdir().unwrap();
        bake.write(folder.path(), |_| ()).unwrap();
        let map = Map::new(Arc::new(Pack::open(folder.path()).unwrap()));
        let corner = |zone: &crate::pack::Zone| {
            (map.origin(&map.pack.blocks[zone.block as usize]) - offset).as_vec3() + zone.bounds.0[0]
        };
        let zones: Vec<u32> = boxes
            .iter()
            .map(|[low, _]| map.pack.zones.iter().position(|zone| corner(zone).distance(*low) < 1e-3).unwrap() as u32)
            .collect();

        let (mut seen, mut reached, mut hidden, mut near) = (Zones::new(&map.pack), 0, 0, 0);
        for _ in 0..300 {
            let height = if rng.chance(0.9) { rng.range(0.0..4.0) } else { rng.range(4.0..40.0) };
            let eye = Vec3::new(rng.range(-10.0..290.0), height, rng.range(-10.0..290.0));
            map.see(offset + DVec3::from(eye), 0.0, false, &mut seen);
            // Rays go for the corners of each thing, which are the first of it to show.
            for (target, &[low, high]) in
                boxes.iter().enumerate().filter(|(_, [low, _])| low.distance(eye) < layout.view)
            {
                let is_reached = (0..3).any(|_| {
                    let way = Vec3::select([(); 3].map(|()| rng.chance(0.5)).into(), low, high) - eye;
                    (0..70)
                        .all(|house| house == target || enters(eye, way, boxes[house]).is_none_or(|along| along >= 1.0))
                });
                let is_near = eye.clamp(low, high).distance(eye) <= layout.view;
                let is_far = eye.clamp(low, high).distance(eye) > layout.detail;
                let is_in_set = seen.has_near(zones[target])
                    || (is_far && seen.has_far(map.pack.zones[zones[target] as usize].block));
                assert!(!(is_reached && is_near) || is_in_set, "seed {seed}: {eye} sees {low}..{high}");
                (reached, hidden, near) = (reached + u32::from(is_reached), hidden + u32::from(!is_in_set), near + 1);
            }
        }
        assert!(reached > near / 40 && hidden > near / 20, "of {near}, {reached} were reached and {hidden} left out");
    }
}
