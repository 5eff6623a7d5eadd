//! What the world holds of an object beside its settings and its values, for when that leaves a streamed
//! world and comes back: its joints as they are now, and how far its wheels have rolled.

use purlin::Stowage;
use purlin::prelude::*;
use rapier3d::prelude::{GenericJoint, ImpulseJointHandle, RigidBodyHandle};

use crate::body::Body;
use crate::integrity;
use crate::motors::{Servo, Winding};
use crate::world::World;

#[derive(Clone, Serialize, Deserialize)]
struct KeptJoint {
    /// The object that has it, and the one that it leads to.
    ends: [ObjectId; 2],
    /// Its frames are those of when it was made, so that a door which was left open still shuts where it did.
    joint: GenericJoint,
    strength: Option<f32>,
    winding: Option<Winding>,
    servo: Option<Servo>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Kept {
    /// Both ends keep a joint, since one of them may stay in the scene.
    joints: Vec<KeptJoint>,
    is_rejoined: bool,
    rolled: Vec<f32>,
    /// An amendment has changed its `joints`, so those are made from its settings.
    #[serde(skip)]
    pub has_new_joints: bool,
}

impl Kept {
    pub fn read(saved: &Saved) -> Result<Self> {
        let kept: Self = saved.read()?;
        let is_sound = kept.joints.iter().all(|kept| integrity::is_sound_joint(&kept.joint));
        if is_sound { Ok(kept) } else { Err(integrity::damaged("joints")) }
    }
}

impl World {
    /// The body's own object, or the part of it that has the joint.
    fn end_of(&self, joint: ImpulseJointHandle, body: RigidBodyHandle) -> ObjectId {
        self.parts_of(body).into_iter().find(|&part| self.parts.has_joint(part, joint)).unwrap_or(self.owner(body))
    }

    fn kept_of(&self, id: ObjectId) -> Option<Kept> {
        let (body, _) = self.body_of(id)?;
        let mut attached: Vec<_> = self.rapier.impulse_joints.attached_joints(body).collect();
        attached.sort_by_key(|(.., handle, _)| handle.into_raw_parts());
        let whole = attached.into_iter().filter(|(.., handle, _)| !self.broken.contains(handle));
        let joints = whole.map(|(.., handle, joint)| KeptJoint {
            ends: [joint.body1(), joint.body2()].map(|body| self.end_of(handle, body)),
            joint: joint.data,
            strength: self.breakable.iter().find(|(of, _)| *of == handle).map(|(_, strength)| *strength),
            winding: self.windings.iter().find(|winding| winding.joint == handle).cloned(),
            servo: self.servos.get(&handle.into_raw_parts().0).filter(|servo| servo.joint == handle).cloned(),
        });
        Some(Kept {
            joints: joints.filter(|joint| joint.ends.contains(&id)).collect(),
            is_rejoined: self.rejoined.contains(&id),
            rolled: self.vehicles.get(&id).cloned().unwrap_or_default(),
            has_new_joints: false,
        })
    }

    pub fn stow(&self, id: ObjectId, settings: &Body, stowage: &mut Stowage) -> Result<()> {
        let Some(mut kept) = self.kept_of(id) else { return Ok(()) };
        kept.is_rejoined |= kept.joints.iter().filter(|joint| joint.ends[0] == id).count() != settings.joints.len();
        if kept.is_rejoined {
            stowage.keep(Saved::new(&kept)?);
        } else if !kept.joints.is_empty() || !kept.rolled.is_empty() {
            stowage.keep_derived(Saved::new(&kept)?);
        }
        Ok(())
    }

    /// `None` for an object that has no body yet. A joint to one that was amended before it is by now only in that one's hands.
    pub fn keep_for_amendment(&mut self, id: ObjectId, has_new_joints: bool) -> Option<Kept> {
        let mut kept = self.returning.remove(&id).or_else(|| {
            let (mut kept, others) = (self.kept_of(id)?, self.returning.values().flat_map(|other| &other.joints));
            kept.joints.extend(others.filter(|joint| joint.ends.contains(&id)).cloned());
            Some(kept)
        })?;
        kept.joints.retain(|joint| !has_new_joints || joint.ends[0] != id);
        kept.has_new_joints |= has_new_joints;
        Some(kept)
    }

    /// Gives the objects that have come back what they had, once all of them have their bodies.
    pub fn unstow(&mut self) {
        let returning = std::mem::take(&mut self.returning);
        for (&id, kept) in &returning {
            // The first end makes it, unless that has been here all along.
            for joint in kept.joints.iter().filter(|it| it.ends[0] == id || !returning.contains_key(&it.ends[0])) {
                self.rejoin(joint);
            }
            self.rejoined.extend(kept.is_rejoined.then_some(id));
            if let Some(rolled) = self.vehicles.get_mut(&id) {
                rolled.clone_from(&kept.rolled);
            }
        }
    }

    /// A joint to what has gone meanwhile is gone too.
    fn rejoin(&mut self, kept: &KeptJoint) {
        let [Some((own, _)), Some((other, _))] = kept.ends.map(|end| self.body_of(end)) else { return };
        if own == other {
            return;
        }
        let joint = self.insert_joint([own, other], kept.joint);
        self.breakable.extend(kept.strength.map(|strength| (joint, strength)));
        self.windings.extend(kept.winding.clone().map(|winding| Winding { joint, ..winding }));
        if let Some(mut servo) = kept.servo.clone() {
            servo.joint = joint;
            self.servos.insert(joint.into_raw_parts().0, servo);
        }
        for end in kept.ends {
            self.parts.note_joint(end, joint, &self.rapier);
        }
    }
}
