//! Puts things that need one another in order.

/// Sorts `0..needs.len()` into waves, each needing only earlier ones, or returns a circle of items that need the next.
pub fn waves(needs: &[Vec<usize>]) -> Result<Vec<Vec<usize>>, Vec<usize>> {
    let mut waiting: Vec<usize> = needs.iter().map(Vec::len).collect();
    let mut users = vec![Vec::new(); needs.len()];
    for (item, needs) in needs.iter().enumerate() {
        needs.iter().for_each(|&need| users[need].push(item));
    }
    let mut waves = Vec::new();
    let mut ready: Vec<usize> = (0..needs.len()).filter(|&item| waiting[item] == 0).collect();
    while !ready.is_empty() {
        let mut next = Vec::new();
        for &user in ready.iter().flat_map(|&item| &users[item]) {
            waiting[user] -= 1;
            next.extend((waiting[user] == 0).then_some(user));
        }
        waves.push(std::mem::replace(&mut ready, next));
    }

    // Whatever still waits needs something else that waits, so following those needs comes round.
    let mut path: Vec<usize> = Vec::new();
    let mut item = waiting.iter().position(|&count| count > 0);
    while let Some(current) = item {
        if let Some(start) = path.iter().position(|&seen| seen == current) {
            return Err(path.split_off(start));
        }
        path.push(current);
        item = needs[current].iter().copied().find(|&need| waiting[need] > 0);
    }
    Ok(waves)
}

/// `root` and whatever it needs that is not yet `done`, each after its own needs. There must be no circle.
pub fn depth_first(needs: &[Vec<usize>], root: usize, done: &mut [bool]) -> Vec<usize> {
    let (mut order, mut path) = (Vec::new(), vec![(root, 0)]);
    while let Some((item, seen)) = path.pop() {
        match needs[item].get(seen) {
            _ if done[item] => {}
            Some(&need) => path.extend([(item, seen + 1), (need, 0)]),
            None => done[*order.push_mut(item)] = true,
        }
    }
    order
}

/// A circle as `a → b → a`.
pub fn describe_circle<'a>(circle: &[usize], name: impl Fn(usize) -> &'a str) -> String {
    circle.iter().take(12).chain(&circle[..1]).map(|&item| name(item)).collect::<Vec<_>>().join(" → ")
}
