//! Plays one file's clips on another file's model. Nodes are matched by their names.

use std::collections::{BTreeSet, HashMap};

use purlin_interfaces::{Model, Target, Track};

/// A model's skeleton with the other's clips.
pub(crate) struct Retargeted {
    pub model: Model,
    /// What the user should know of the match.
    pub warning: Option<String>,
}

/// For each of the source's nodes, the figure's of that name. Namesakes are told apart by their parents'
/// names, and then by their order.
fn by_name(source: &Model, figure: &Model) -> Vec<Option<usize>> {
    fn names(model: &Model, node: usize) -> [&str; 2] {
        let parent = model.nodes[node].parent.and_then(|parent| model.nodes.get(parent));
        [&model.nodes[node].name, parent.map_or("", |parent| &parent.name)]
    }
    let (mut with_parent, mut alone) = (HashMap::<_, Vec<usize>>::new(), HashMap::<_, Vec<usize>>::new());
    for node in (0..figure.nodes.len()).rev().filter(|&node| !figure.nodes[node].name.is_empty()) {
        with_parent.entry(names(figure, node)).or_default().push(node);
        alone.entry(names(figure, node)[0]).or_default().push(node);
    }
    let mut found: Vec<_> =
        (0..source.nodes.len()).map(|node| with_parent.get_mut(&names(source, node))?.pop()).collect();
    let taken: BTreeSet<usize> = found.iter().flatten().copied().collect();
    alone.values_mut().for_each(|nodes| nodes.retain(|node| !taken.contains(node)));
    for (node, found) in source.nodes.iter().zip(&mut found).filter(|(_, found)| found.is_none()) {
        *found = alone.get_mut(&*node.name).and_then(Vec::pop);
    }
    found
}

/// The first weight and the count of them, of each node that has some.
pub(crate) fn weights_of(model: &Model) -> HashMap<usize, (usize, usize)> {
    let morphed = model.parts.iter().filter(|part| !part.mesh.morphs.is_empty());
    morphed.filter_map(|part| Some((part.node?, (part.first_weight, part.mesh.morphs.len())))).collect()
}

pub(crate) fn retarget(source: &Model, figure: &Model) -> Retargeted {
    let (own_weights, weights) = (weights_of(source), weights_of(figure));
    let morphed: HashMap<usize, usize> = own_weights.iter().map(|(&node, &(first, _))| (first, node)).collect();
    let node_of = |track: &Track| match track.target {
        Target::Position(node) | Target::Orientation(node) | Target::Scale(node) => Some(node),
        Target::Weights(first) => morphed.get(&first).copied(),
        _ => None,
    };
    let moved = source.clips.iter().flat_map(|clip| &clip.tracks).filter_map(node_of);
    let moved: BTreeSet<usize> = moved.filter(|&node| node < source.nodes.len()).collect();

    // Where the two trees are alike, a node that names do not place goes by its place in the tree.
    let mut found = by_name(source, figure);
    let are_alike = source.nodes.iter().map(|node| node.parent).eq(figure.nodes.iter().map(|node| node.parent));
    let taken: BTreeSet<usize> = found.iter().flatten().copied().collect();
    let (mut guessed, mut missing) = (Vec::new(), BTreeSet::new());
    for &node in moved.iter().filter(|node| are_alike && !taken.contains(node)) {
        if found[node].is_none() {
            found[node] = Some(node);
            guessed
                .extend((!source.nodes[node].name.is_empty() && !figure.nodes[node].name.is_empty()).then_some(node));
        }
    }

    let mut model = Model::default();
    (model.nodes, model.skins, model.weights) = (figure.nodes.clone(), figure.skins.clone(), figure.weights.clone());
    model.clips.clone_from(&source.clips);
    for clip in &mut model.clips {
        clip.tracks.retain_mut(|track| {
            let Some(own) = node_of(track).filter(|node| moved.contains(node)) else { return false };
            let target = found[own].and_then(|node| match track.target {
                Target::Position(_) => Some(Target::Position(node)),
                Target::Orientation(_) => Some(Target::Orientation(node)),
                Target::Scale(_) => Some(Target::Scale(node)),
                _ => weights.get(&node).filter(|it| it.1 == own_weights[&own].1).map(|it| Target::Weights(it.0)),
            });
            missing.extend(target.is_none().then_some(own));
            target.map(|target| track.target = target).is_some()
        });
    }
    let warning = if !missing.is_empty() {
        Some(format!(
            "has no node, or no morph targets, to match {}, which stay at rest",
            list(source, missing.into_iter().collect())
        ))
    } else {
        (!guessed.is_empty())
            .then(|| format!("has other names for {}, which are matched by their order", list(source, guessed)))
    };
    Retargeted { model, warning }
}

fn list(model: &Model, nodes: Vec<usize>) -> String {
    const SHOWN: usize = 8;
    let name = |&node: &usize| match &*model.nodes[node].name {
        "" => "one with no name".into(),
        name => format!("`{name}`"),
    };
    let more = nodes.len().checked_sub(SHOWN).filter(|&more| more > 0).map(|more| format!("{more} more"));
    nodes.iter().take(SHOWN).map(name).chain(more).collect::<Vec<_>>().join(", ")
}
