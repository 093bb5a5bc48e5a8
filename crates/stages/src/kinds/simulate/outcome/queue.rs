//! People in the order of their scores, among whom the n-th is found in logarithmic time. It is a treap with subtree sums.

use std::hash::{DefaultHasher, Hash, Hasher};

struct Node {
    score: f64,
    /// Whole numbers, so that their sums are exact.
    count: f64,
    total: f64,
    priority: u64,
    children: [Option<usize>; 2],
}

/// Entries are numbered from 0 as they are added, and those of one score stay in that order.
pub struct Queue {
    nodes: Vec<Node>,
    /// One tree for each group.
    roots: Vec<Option<usize>>,
}

impl Queue {
    pub fn new(groups: usize) -> Self {
        Self {
            nodes: Vec::new(),
            roots: vec![None; groups],
        }
    }

    pub fn add(&mut self, group: usize, score: f64, count: f64) {
        // The priorities only balance the tree, and change no answer.
        let (entry, mut hasher) = (self.nodes.len(), DefaultHasher::new());
        entry.hash(&mut hasher);
        let (total, priority, children) = (count, hasher.finish(), [None; 2]);
        self.nodes.push(Node {
            score,
            count,
            total,
            priority,
            children,
        });
        self.roots[group] = Some(self.insert(self.roots[group], entry));
    }

    pub fn count(&self, entry: usize) -> f64 {
        self.nodes[entry].count
    }

    pub fn change(&mut self, group: usize, entry: usize, by: f64) {
        let mut next = self.roots[group];
        while let Some(at) = next {
            self.nodes[at].total += by;
            next = self.nodes[at].children[self.side(at, entry)].filter(|_| at != entry);
        }
        self.nodes[entry].count += by;
    }

    /// The entry of a group's person, counted from 0 at the lowest score.
    pub fn find(&self, group: usize, mut person: f64) -> Option<usize> {
        let mut at = self.roots[group]?;
        loop {
            let Node {
                count,
                children: [lower, higher],
                ..
            } = self.nodes[at];
            let below = self.total(lower);
            if person < below {
                at = lower?;
            } else if person < below + count {
                return Some(at);
            } else {
                (at, person) = (higher?, person - below - count);
            }
        }
    }

    fn total(&self, tree: Option<usize>) -> f64 {
        tree.map_or(0.0, |at| self.nodes[at].total)
    }

    /// On which side of a node an entry lies.
    fn side(&self, at: usize, entry: usize) -> usize {
        usize::from((self.nodes[entry].score, entry) > (self.nodes[at].score, at))
    }

    /// Returns the new root of the tree.
    fn insert(&mut self, tree: Option<usize>, entry: usize) -> usize {
        let Some(at) = tree else { return entry };
        let side = self.side(at, entry);
        let child = self.insert(self.nodes[at].children[side], entry);
        self.nodes[at].total += self.nodes[entry].count;
        self.nodes[at].children[side] = Some(child);
        if self.nodes[child].priority <= self.nodes[at].priority {
            return at;
        }
        self.nodes[at].children[side] = self.nodes[child].children[1 - side].replace(at);
        self.nodes[child].total = self.nodes[at].total;
        let [lower, higher] = self.nodes[at].children;
        self.nodes[at].total = self.total(lower) + self.nodes[at].count + self.total(higher);
        child
    }
}

#[cfg(test)]
mod tests {
    use effortlab_numeric::random::Random;

    use super::*;

    #[test]
    fn everybody_is_found_where_a_sorted_list_has_them() {
        let (mut queue, mut listed, random) =
            (Queue::new(2), Vec::new(), &mut Random::stream(0, 0));
        for entry in 0..300 {
            let [score, count] = [9.0, 3.0].map(|most| (most * random.uniform()).floor());
            queue.add(entry % 2, score, count);
            listed.push((score, count));
            let changed = random.bits() as usize % listed.len();
            queue.change(changed % 2, changed, 1.0);
            listed[changed].1 += 1.0;
        }
        let mut entries = Vec::from_iter((1..300).step_by(2));
        entries.sort_by(|a, b| listed[*a].0.total_cmp(&listed[*b].0));
        let people = entries
            .iter()
            .flat_map(|entry| vec![*entry; listed[*entry].1 as usize]);
        let found = (0..).map_while(|person| queue.find(1, f64::from(person)));
        assert_eq!(Vec::from_iter(found), Vec::from_iter(people));
    }
}
