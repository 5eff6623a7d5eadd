// Copies the instances that changed into their slots.

struct Change {
    slot: vec4u,
    instance: array<vec4u, 7>,
}

@group(0) @binding(0) var<storage> changes: array<Change>;
@group(0) @binding(1) var<storage, read_write> instances: array<array<vec4u, 7>>;

// The changes are padded to whole groups with copies of the last.
@compute @workgroup_size(64)
fn scatter(@builtin(global_invocation_id) id: vec3u) {
    instances[changes[id.x].slot.x] = changes[id.x].instance;
}
