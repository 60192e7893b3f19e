//! Finds cycles in a graph in which each member lists the positions of the members that it needs.

use indexmap::IndexSet;

/// A cycle, if there is one, with its first member again at its end.
pub fn find_cycle(needs: &[Vec<usize>]) -> Option<Vec<usize>> {
    let dependents = reversed(needs);
    let mut unmet: Vec<usize> = needs.iter().map(Vec::len).collect();
    let mut free: Vec<usize> = (0..needs.len()).filter(|&step| unmet[step] == 0).collect();
    while let Some(step) = free.pop() {
        for &dependent in &dependents[step] {
            unmet[dependent] -= 1;
            free.extend((unmet[dependent] == 0).then_some(dependent));
        }
    }
    // Each step that is left needs another that is left, so following them must come round.
    let mut step = unmet.iter().position(|&count| count > 0)?;
    let mut path = IndexSet::new();
    while path.insert(step) {
        step = *needs[step].iter().find(|&&need| unmet[need] > 0)?;
    }
    Some(
        path.iter()
            .copied()
            .skip_while(|&member| member != step)
            .chain([step])
            .collect(),
    )
}

pub fn reversed(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut reversed = vec![Vec::new(); edges.len()];
    for (from, targets) in edges.iter().enumerate() {
        targets.iter().for_each(|&to| reversed[to].push(from));
    }
    reversed
}
