//! Diagonal scaling of the states, so that a computation does not depend on their units.

use nalgebra::DVector;
use nalgebra::linalg::balancing::balance_parlett_reinsch;

use super::Matrix;

/// The strongly connected components of `a`, each after all components that drive it. Ordered so, `a` is block
/// triangular.
pub(super) fn find_blocks(a: &Matrix) -> Vec<Vec<usize>> {
    let n = a.nrows();
    // Warshall's closure: `drivers[i][j]` holds if a path leads from state j to state i.
    let mut drivers: Vec<Vec<bool>> = (0..n).map(|i| (0..n).map(|j| i == j || a[(i, j)] != 0.0).collect()).collect();
    for via in 0..n {
        let indirect = drivers[via].clone();
        for row in drivers.iter_mut().filter(|row| row[via]) {
            row.iter_mut().zip(&indirect).for_each(|(direct, indirect)| *direct |= indirect);
        }
    }
    let block_of = |i: usize| (0..n).filter(|&j| drivers[i][j] && drivers[j][i]).collect::<Vec<_>>();
    let mut blocks: Vec<_> = (0..n).filter_map(|i| Some(block_of(i)).filter(|block| block[0] == i)).collect();
    blocks.sort_by_cached_key(|block| drivers[block[0]].iter().filter(|&&drives| drives).count());
    blocks
}

/// Returns the balanced submatrix of `a` for one strongly connected `block`, and the scales of its states.
pub(super) fn balance_block(a: &Matrix, block: &[usize]) -> (Matrix, DVector<f64>) {
    // The diagonal does not change, and a large one would hide how uneven the rest is.
    let mut part = Matrix::from_fn(block.len(), block.len(), |i, j| if i == j { 0.0 } else { a[(block[i], block[j])] });
    let scales = balance_parlett_reinsch(&mut part);
    block.iter().enumerate().for_each(|(index, &state)| part[(index, index)] = a[(state, state)]);
    (part, scales)
}

/// Returns `D⁻¹ A D` and the diagonal of `D`, which holds powers of two.
///
/// Each block is balanced by itself. That leaves one scale for each block, which is set to the size that the columns
/// of `b` drive the block to, at a rate no lower than `least_rate`. Without one, the slowest block's rate stands in.
pub(super) fn balance(a: &Matrix, b: &Matrix, least_rate: Option<f64>) -> (Matrix, DVector<f64>) {
    let (n, blocks) = (a.nrows(), find_blocks(a));
    let (mut scales, mut rates) = (DVector::repeat(n, 1.0), Vec::new());
    for block in &blocks {
        let (part, own) = balance_block(a, block);
        block.iter().zip(&own).for_each(|(&state, &scale)| scales[state] = scale);
        rates.push(part.amax());
    }
    let is_significant = |rate: &f64| *rate > 1e-12 * rates.iter().copied().fold(0.0, f64::max);
    let least_rate = least_rate.or(rates.iter().copied().filter(is_significant).reduce(f64::min)).unwrap_or(1.0);

    // The largest gain along any path from a source, which drives each state by `drive`.
    let propagate = |drive: &dyn Fn(usize) -> f64| {
        let mut sizes = DVector::<f64>::zeros(n);
        for (block, rate) in blocks.iter().zip(&rates) {
            let inflow = |&i: &usize| (0..n).map(|j| a[(i, j)].abs() * sizes[j]).fold(drive(i), f64::max) / scales[i];
            let size = block.iter().map(inflow).fold(0.0, f64::max) / rate.max(least_rate);
            block.iter().for_each(|&i| sizes[i] = size * scales[i]);
        }
        sizes
    };
    // A source has a unit of its own, so it counts no more than the earlier ones do in any state that they share.
    let merge = |sizes: &mut DVector<f64>, further: DVector<f64>| {
        let ratios = sizes.iter().zip(&further).map(|(size, further)| size / further).filter(|ratio| ratio.is_normal());
        *sizes = sizes.sup(&(&further * ratios.reduce(f64::min).unwrap_or(1.0)));
    };
    let mut sizes = DVector::zeros(n);
    b.column_iter().for_each(|column| merge(&mut sizes, propagate(&|i| column[i].abs())));
    for block in &blocks {
        if sizes[block[0]] == 0.0 {
            merge(&mut sizes, propagate(&|i| f64::from(i == block[0])));
        }
    }
    let scales = sizes.map(|size| if size.is_normal() { round_to_power_of_two(size) } else { 1.0 });
    (Matrix::from_fn(n, n, |i, j| a[(i, j)] * (scales[j] / scales[i])), scales)
}

/// Scaling by a power of two causes no rounding.
pub fn round_to_power_of_two(value: f64) -> f64 {
    libm::scalbn(1.0, libm::ilogb(value))
}
