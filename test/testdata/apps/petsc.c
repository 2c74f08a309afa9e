/* Solves Poisson's equation on a cube with PETSc, by the method that the command line names.
 * The solution goes through MPI-IO to a file and back. It prints the iterations and three norms. */
#include <petscdmda.h>
#include <petscksp.h>

enum { SIDE = 65 };

static PetscErrorCode fill_row(Mat matrix, MatStencil row) {
    MatStencil columns[7] = {row};
    PetscScalar values[7] = {6};
    PetscInt n = 1;
    for (int way = 0; way < 6; way++) {
        MatStencil next = row;
        PetscInt *index = way < 2 ? &next.i : way < 4 ? &next.j : &next.k;
        *index += way % 2 ? 1 : -1;
        if (*index >= 0 && *index < SIDE) {
            columns[n] = next;
            values[n++] = -1;
        }
    }
    return MatSetValuesStencil(matrix, 1, &row, n, columns, values, INSERT_VALUES);
}

static PetscErrorCode assemble(DM grid, Mat matrix, Vec load) {
    DMDALocalInfo own;
    PetscScalar ***b;
    PetscCall(DMDAGetLocalInfo(grid, &own));
    PetscCall(DMDAVecGetArray(grid, load, &b));
    for (PetscInt k = own.zs; k < own.zs + own.zm; k++)
        for (PetscInt j = own.ys; j < own.ys + own.ym; j++)
            for (PetscInt i = own.xs; i < own.xs + own.xm; i++) {
                PetscCall(fill_row(matrix, (MatStencil){.i = i, .j = j, .k = k}));
                b[k][j][i] = (i + 2 * j + 3 * k) % 11;
            }
    PetscCall(DMDAVecRestoreArray(grid, load, &b));
    PetscCall(MatAssemblyBegin(matrix, MAT_FINAL_ASSEMBLY));
    return MatAssemblyEnd(matrix, MAT_FINAL_ASSEMBLY);
}

static PetscErrorCode copy_through_file(Vec from, Vec to) {
    PetscViewer file;
    PetscCall(PetscOptionsSetValue(NULL, "-viewer_binary_mpiio", NULL));
    PetscCall(PetscViewerBinaryOpen(PETSC_COMM_WORLD, "solution", FILE_MODE_WRITE, &file));
    PetscCall(VecView(from, file));
    PetscCall(PetscViewerDestroy(&file));
    PetscCall(PetscViewerBinaryOpen(PETSC_COMM_WORLD, "solution", FILE_MODE_READ, &file));
    PetscCall(VecLoad(to, file));
    return PetscViewerDestroy(&file);
}

static PetscErrorCode report(KSP solver, Vec solution) {
    PetscInt iterations;
    PetscReal norms[3];
    PetscCall(KSPGetIterationNumber(solver, &iterations));
    PetscCall(VecNorm(solution, NORM_1_AND_2, norms));
    PetscCall(VecNorm(solution, NORM_INFINITY, &norms[2]));
    return PetscPrintf(PETSC_COMM_WORLD, "%d %.15g %.15g %.15g\n", (int)iterations, norms[0], norms[1], norms[2]);
}

static PetscErrorCode solve(DM grid) {
    Mat matrix;
    Vec load, solution;
    KSP solver;
    PetscCall(DMCreateMatrix(grid, &matrix));
    PetscCall(DMCreateGlobalVector(grid, &load));
    PetscCall(VecDuplicate(load, &solution));
    PetscCall(assemble(grid, matrix, load));
    PetscCall(KSPCreate(PETSC_COMM_WORLD, &solver));
    PetscCall(KSPSetOperators(solver, matrix, matrix));
    PetscCall(KSPSetFromOptions(solver));
    PetscCall(KSPSolve(solver, load, solution));
    PetscCall(copy_through_file(solution, load));
    return report(solver, load);
}

int main(int argc, char **argv) {
    DM grid;
    PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
    PetscCall(DMDACreate3d(PETSC_COMM_WORLD, DM_BOUNDARY_NONE, DM_BOUNDARY_NONE, DM_BOUNDARY_NONE, DMDA_STENCIL_STAR,
                           SIDE, SIDE, SIDE, PETSC_DECIDE, PETSC_DECIDE, PETSC_DECIDE, 1, 1, NULL, NULL, NULL, &grid));
    PetscCall(DMSetUp(grid));
    PetscCall(solve(grid));
    return PetscFinalize();
}
